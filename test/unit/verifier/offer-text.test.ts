import { expect, it } from "vitest";
import { commitMessage, pullRequestBody } from "#services/verifier/offers/offer-text.js";
import { titleOf } from "#services/verifier/offers/title.js";
import { newTask } from "#shared/domain/task/new-task.js";
import { fenced, inert, inertLine } from "#shared/forge/inert-text.js";

const NO_HABITS = { latest: [], nearby: [], mustBeConventional: false };
const FIX = { check: "test", first_red: "a".repeat(40), last_green: null, command: null };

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
  expect(titleOf(taskWith("\u001b[2J"), ["a.js"], NO_HABITS)).toBe("Task abc123");
});

it("fences text so that it cannot close its own block", () => {
  expect(fenced("````\n# Heading")).toBe("`````text\n````\n# Heading\n`````");
});

it("lets no line of a summary stand at the margin of a commit message", () => {
  const summary = "Done.\n\n---\nCo-authored-by: Eve <eve@example.com>";
  const lines = commitMessage(taskWith("Tidy up\nand more", { summary }), "Tidy up").split("\n");
  expect(lines.filter((line) => /^\S/.test(line))).toEqual([
    "Tidy up",
    "Cause:",
    "Fix, in the agent's words (not verified):",
    "Verified:",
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
  expect(pullRequestBody(task, "x".repeat(8000)).length).toBeLessThan(65_536);
});

it.each([
  ["no history", [], "Handle empty input"],
  ["Conventional Commits", ["feat: add x", "fix: mend y", "1.2.0", "Tidy"], "fix: handle empty input"],
  ["scopes", ["feat(parser): add x", "fix(cli): mend y", "fix(parser): z"], "fix(parser): handle empty input"],
  ["capitals after the type", ["feat: Add x", "fix: Mend y"], "fix: Handle empty input"],
  ["packages", ["net/http: add x", "net/http: mend y", "os: z"], "net/http: handle empty input"],
  ["kinds in brackets", ["[Fix] Mend y", "[New] Add x", "[Tests] Add z"], "[Fix] Handle empty input"],
  ["kinds before a colon", ["BUG: Mend y", "ENH: Add x"], "BUG: Handle empty input"],
  ["tickets, which cannot be made up", ["[CLI-12] Add x.", "[CLI-13] Mend y."], "Handle empty input."],
  ["gitmoji", ["✨ Add x", "🐛 Mend y"], "🐛 Handle empty input"],
  ["mixed habits", ["fix: mend y", "docs: say z", "Add x", "Tidy w", "bump v"], "Handle empty input"],
  ["lower case", ["add x", "mend y", "Initial commit"], "handle empty input"],
])("words a title for a repo with %s", (_name, latest, title) => {
  const task = taskWith("Fix the failing test check", {
    fix: FIX,
    summary: "Handle empty input\n\nIt divided by zero.",
  });
  expect(titleOf(task, ["src/a.js"], { ...NO_HABITS, latest, nearby: latest })).toBe(title);
});

it.each([
  ["**Title:** Guard `mean` against an empty list.", "Guard 'mean' against an empty list"],
  ["fix(stats): guard mean against an empty list", "Guard mean against an empty list"],
  ["parseInt needs a radix", "parseInt needs a radix"],
  [
    "I added a guard to mean. It divided by zero whenever it was given a list with no items in it.",
    "Added a guard to mean",
  ],
  ["空のリストを処理する", "空のリストを処理する"],
  ["Closes #4 for @ann", "Closes #\u200b4 for @\u200bann"],
  ["Done.", "Fix mean.js for the test check"],
  ["All tests pass now.", "Fix mean.js for the test check"],
  ["The check test is red on main at 1234.", "Fix mean.js for the test check"],
])("takes the title from the summary %j", (summary, title) => {
  expect(titleOf(taskWith("Fix it", { fix: FIX, summary }), ["src/mean.js", "test/mean.test.js"], NO_HABITS)).toBe(
    title,
  );
});

it("calls a revert one, in any convention", () => {
  const task = taskWith("Fix it", {
    summary: "Restore the old default",
    judgement: { warnings: [{ label: "revert" }] },
  });
  expect(titleOf(task, ["a.js"], NO_HABITS)).toBe("Restore the old default (a revert)");
  expect(titleOf(task, ["a.js"], { ...NO_HABITS, mustBeConventional: true })).toBe(
    "fix: restore the old default (a revert)",
  );
});

it("keeps a commit's lines short enough for a linter", () => {
  const message = commitMessage(taskWith("Tidy", { summary: `${"word ".repeat(60)}${"x".repeat(200)}` }), "Tidy");
  expect(Math.max(...message.split("\n").map((line) => line.length))).toBeLessThanOrEqual(72);
  expect(message.match(/\bword\b/g)).toHaveLength(60);
});

it("fills in a template as an editor saved it, ticks no box, and lets none of its examples close an issue", () => {
  const lines = [
    "\uFEFF---",
    "name: PR",
    "---",
    "## Type of change",
    "- [ ] Bug",
    "## Description",
    "<!-- Say",
    "why -->",
    "Fixes #123",
    "**How was it tested?**",
  ];
  const body = pullRequestBody(taskWith("Tidy", { summary: "Sorted it", origin: { thread: 7 } }), lines.join("\r\n"));
  expect(body).toMatch(
    /^Closes #7\n\n## Type of change\n- \[ \] Bug\n## Description\n\n\*\*Cause.*Sorted it.*tested\?\*\*\n\n<details>/s,
  );
  expect(body).not.toMatch(/#123|name: PR|<!--|\r/);
});
