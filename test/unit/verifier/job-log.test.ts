import { expect, it } from "vitest";
import { failingPart } from "#shared/forge/job-log.js";

const noise = (word) => Array.from({ length: 500 }, (_, n) => `${word} ${n}`);
const stamped = (lines) => `\uFEFF${lines.map((line) => `2026-01-02T03:04:05.1234567Z ${line}`).join("\r\n")}`;

it.each([
  ["GitHub's", "##[group]Run npm test", "##[error]Process completed with exit code 1."],
  ["Gitea's", "⭐ Run Main npm test", "  ❌  Failure - Main npm test"],
])("quotes the failing step of %s log from its first fault", (_name, start, end) => {
  const failure = ["\u001b[31mnot ok 7 - adds\u001b[0m", "  expected: 5", "  actual: -1"];
  const log = stamped([
    "npm error: optional thing",
    start,
    ...noise("ok"),
    ...failure,
    ...noise("ok"),
    "# fail 1",
    end,
    ...noise("cleaning"),
  ]);
  const part = failingPart(log, 1000);
  expect(part).toMatch(/^.*npm test\n.*not ok 7 - adds\n {2}expected: 5\n {2}actual: -1.*# fail 1/s);
  expect(part).not.toMatch(/optional|cleaning|2026/);
  expect(part.length).toBeLessThanOrEqual(1000);
});

it("quotes the end of a log that marks nothing", () => {
  expect(failingPart([...noise("step"), "Killed"].join("\n"), 100)).toMatch(/step 499\nKilled$/);
});
