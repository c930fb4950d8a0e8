import { expect, test } from "vitest";
import { normalizeGoal } from "#shared/domain/goal.js";
import { consolidated, describeNotes, EMPTY_MEMORY, noteOf, withNote } from "#shared/domain/memory.js";

const note = (n, goal, state = "done", summary = null) =>
  noteOf({ id: `t${n}`, goal, state, summary, reason: "Because.", updated_at: new Date(n * 1000).toISOString() });
const remembering = (notes) => notes.reduce(withNote, EMPTY_MEMORY);

test("goals are the same whatever their case, punctuation and timestamps", () => {
  expect(normalizeGoal("  Fix the  LOGIN page! (2026-06-01T10:00:00Z)")).toBe(
    normalizeGoal("fix the login-page 11:30:05"),
  );
  const different = ["Upgrade to 20", "Upgrade to 22", "修复登录", "修复注册", "??", "!!"];
  expect(new Set(different.map(normalizeGoal)).size).toBe(different.length);
});

test("a task's later note replaces its earlier one", () => {
  const { notes } = remembering([note(1, "Tidy", "offered"), note(1, "Tidy", "merged")]);
  expect(notes.map(({ state }) => state)).toEqual(["merged"]);
});

test("consolidation keeps the latest word on each subject, and changes nothing without new notes", () => {
  const memory = consolidated(
    remembering([note(1, "Tidy", "failed"), note(2, "Other"), note(3, "tidy!", "done", "All\nclean.")]),
  );
  expect(describeNotes(memory.entries, 1000).split("\n")).toEqual([
    "- 1970-01-01: tidy! [done] Because. All clean. (the last of 2 such tasks)",
    "- 1970-01-01: Other [done] Because.",
  ]);
  expect(consolidated(memory)).toBe(memory);
});

test("memory stays bounded, and a decline outlives newer notes", () => {
  const flood = Array.from({ length: 1000 }, (_, n) =>
    note(n + 2, `Goal ${n} ${"é".repeat(900)}`, "done", "語".repeat(9000)),
  );
  const memory = remembering([note(1, "Rewrite it all", "declined"), ...flood]);
  expect(Buffer.byteLength(JSON.stringify(memory))).toBeLessThan(900_000);
  expect(memory.entries).toHaveLength(200);
  expect(memory.entries.at(-1).text).toMatch(/^Rewrite it all \[declined\]/);
});
