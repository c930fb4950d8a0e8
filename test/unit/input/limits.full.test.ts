import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { readIssues } from "#services/cli/beads.js";
import { readHookInput } from "#services/cli/hook-input.js";
import { decodeText } from "#shared/base/text.js";
import { parseConfig } from "#shared/config/load.js";
import { parsePlan } from "#shared/config/plan-file.js";
import { parseSkill } from "#shared/config/skill-file.js";
import { backlogItemSchema, readyItems } from "#shared/domain/backlog.js";
import { forbiddenIn } from "#shared/domain/command.js";
import { parseScope } from "#shared/domain/scope-entry.js";
import { readInventory } from "#shared/judge/checks/inventory.js";

const MIB = 2 ** 20;
const config = (text) => parseConfig(text, "/etc/nightkeep.toml");
const plan = (text) => parsePlan(text, "plan.toml");
const skill = (settings, body = "Do it.") =>
  parseSkill(`---\nautonomous: true\n${settings}\n---\n${body}`, "/tidy/SKILL.md", config(""));
const beads = (text) => readIssues(text, "issues.jsonl");
const hook = (text) => readHookInput(Readable.from([Buffer.from(text)]));
const lines = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join("\n");
const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);
const issue = (id, more = "") => `{"id":"${id}","title":"A"${more}}`;

// Each row reads an input of a given size, and names the largest that is allowed.
test.each([
  ["a config's bytes", MIB, (n) => config("#".repeat(n)), "limit of 1 MiB"],
  ["a list's entries", 1000, (n) => config(`sandbox.allow = [${'"a",'.repeat(n)}]`), "the limit is 1000"],
  ["a table's names", 1000, (n) => config(lines(n, (k) => `[agents.a${k}]`)), "the limit is 1000"],
  ["a name's characters", 100, (n) => config(`[agents.${"a".repeat(n)}]`), "at most 100 characters"],
  ["a plan's bytes", MIB, (n) => plan("#".repeat(n)), "limit of 1 MiB"],
  [
    "a plan's steps",
    200,
    (n) => plan(lines(n, (k) => `[[steps]]\nid = ${k}\naction = { type = "plan", output = "x" }`)),
    "the limit is 200",
  ],
  ["a scope's characters", 1000, (n) => parseScope("a".repeat(n)), "over 1000 characters"],
  ["a scope's wildcards", 8, (n) => parseScope("*/".repeat(n)), "too many wildcards"],
  ["a scope's pairs of alternatives", 13, (n) => parseScope("{a,a}".repeat(n)), "too many wildcards"],
  ["front matter's characters", 16_384, (n) => skill("#".repeat(n - "autonomous: true\n".length)), "over 16384"],
  ["front matter's levels", 16, (n) => skill(`other: ${nested(n - 1)}`), "nested over 16"],
  ["a skill's instructions", 32_000, (n) => skill("", "a".repeat(n)), "over 32000"],
  ["a beads file's issues", 100_000, (n) => beads(lines(n, (id) => issue(id))), "over 100000 issues"],
  ["a beads file's lines", 1_000_000, (n) => beads("\n".repeat(n - 1)), "over 1000000 lines"],
  ["a file's old Mac lines", 1_000_000, (n) => decodeText(Buffer.alloc(n - 1, "\r"), "file"), "over 1000000 lines"],
  ["an issue's characters", 4 * MIB, (n) => beads(issue("a", " ".repeat(n - issue("a").length))), "limit of 4 MiB"],
  ["an issue's levels", 32, (n) => beads(issue("a", `,"other":${nested(n - 1)}`)), "limit of 32 levels"],
  ["an issue's labels", 1000, (n) => beads(issue("a", `,"labels":[${Array(n).fill('"a"')}]`)), "the limit is 1000"],
  ["a hook's bytes", 32 * MIB, (n) => hook('{"session_id":"a"}'.padEnd(n)), "over 32 MiB"],
  ["a hook's levels", 256, (n) => hook(`{"session_id":"a","other":${nested(n - 1)}}`), "over 256 levels"],
])("%s may number %d, and no more", async (_what, limit, read, refusal) => {
  await read(limit);
  await expect((async () => read(limit + 1))()).rejects.toThrow(refusal);
});

test.each([
  ["a plan", () => plan(`goal = ${"{ a = ".repeat(100_000)}`), "limit of 16 levels"],
  ["front matter", () => skill(`other: ${nested(8000)}`), "nested over 16"],
  [
    "YAML aliases",
    () => skill(`a0: &a0 x\n${lines(60, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`)}`),
    "alias count",
  ],
  ["an issue", () => beads(nested(MIB)), "limit of 32 levels"],
  ["a hook's input", () => hook(nested(15 * MIB)), "over 256 levels"],
])("endless nesting in %s is refused by name", async (_what, read, refusal) => {
  await expect((async () => read())()).rejects.toThrow(refusal);
});

test("a command, a list and a report as large as their limits allow are read to the end", () => {
  expect(forbiddenIn(`"$(${"a;".repeat(130_000)}sudo)"`, ["sudo"])).toBe("sudo");
  expect(config(`sandbox.allow = "${"{a".repeat(500_000)}"`).sandbox.allow).toHaveLength(1);
  const report = `<testsuite><testcase${' a=""'.repeat(MIB)}\n<testcase name="last"/>`;
  expect(readInventory(report)).toMatchObject([{ name: "last", passed: 1 }]);
});

test("a test's name holds at most 16 of its suites", () => {
  const output = `1..1\n${"ok 1 - s # {\n".repeat(100_000)}${"ok 1 - t\n".repeat(100_000)}`;
  expect(readInventory(output)).toMatchObject([{ name: `${"s > ".repeat(16)}t`, passed: 100_000 }]);
});

test("the largest backlog may be one epic", () => {
  const child = backlogItemSchema.parse({ id: "", title: "A", parents: ["epic"] });
  const items = Array.from({ length: 100_000 }, (_, n) => ({ ...child, id: `${n}` }));
  expect(readyItems(items, new Set(), 0)).toHaveLength(100_000);
});
