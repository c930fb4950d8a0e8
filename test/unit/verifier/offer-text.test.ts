import { expect, it } from "vitest";
import { commitMessage, offerTitle, pullRequestBody } from "#services/verifier/offers/offer-text.js";
import { newTask } from "#shared/domain/task/new-task.js";
import { fenced, inert, inertLine } from "#shared/forge/inert-text.js";

const taskWith = (goal, more = {}) => ({
  ...newTask({ id: "abc123", repo: "app", goal, plan: {}, source: "person", maxAttempts: 2 }, 0),
  ...more,
});

it.each([
  ["cc @octocat", "@octocat"],
  ["(@acme/team)", "@acme"],
  ["Fixes #12", "#12"],
  ["closes acme/api#7", "#7"],
  ["resolves !3", "!3"],
  ["fixes gh-4", "gh-4"],
  ["Closes https://github.com/acme/api/issues/9", "issues/9"],
  ["Tidy [skip ci]", "[skip ci]"],
  ["Tidy [CI SKIP]", "[CI SKIP]"],
  ["WIP: tidy", "WIP"],
])("breaks the active word in %j, and keeps how it reads", (text, active) => {
  expect(inert(text)).not.toContain(active);
  expect(inert(text).replaceAll("\u200b", "")).toBe(text);
});

it("leaves ordinary text as it is, and drops escape codes", () => {
  const text = "Mail ann@example.com about #fff, a[0] and C# (wip)!";
  expect(inert(text)).toBe(text);
  expect(inert("\u001b[31mred\u0000\u202e")).toBe("red");
});

it("makes a title one short line without markup", () => {
  expect(inertLine("Use `x`\r\n now", 72)).toBe("Use 'x' now");
  expect(inertLine("😀".repeat(100), 10)).toBe(`${"😀".repeat(9)}…`);
  expect(offerTitle(taskWith("\u001b[2J"))).toBe("Task abc123");
});

it("fences text so that it cannot close its own block", () => {
  expect(fenced("````\n# Heading")).toBe("`````text\n````\n# Heading\n`````");
});

it("lets no line of a summary stand at the margin of a commit message", () => {
  const summary = "Done.\n\n---\nCo-authored-by: Eve <eve@example.com>";
  const lines = commitMessage(taskWith("Tidy up\nand more", { summary })).split("\n");
  expect(lines.filter((line) => /^\S/.test(line))).toEqual([
    "Tidy up",
    "Goal:",
    "Trigger:",
    "Cost:",
    "Summary (not verified):",
    "Nightkeep-Task: abc123",
  ]);
});

it("keeps a pull request under GitHub's 65,536 characters, whatever the task holds", () => {
  const flood = "`".repeat(100_000);
  const gates = ["change", "checks", "same_judge", "inventory"].map((name) => ({
    name,
    outcome: "pass",
    evidence: flood,
  }));
  const judgement = { gates, still_red: [flood], warnings: [{ label: "revert", detail: flood }] };
  const approvals = [{ state: "approved", commit: "c", causes: [{ detail: flood }] }];
  const task = taskWith(flood, { summary: flood, judgement, approvals, work: { commit: "c" } });
  expect(pullRequestBody(task).length).toBeLessThan(65_536);
});
