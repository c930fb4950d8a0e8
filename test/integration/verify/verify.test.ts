import { execFileSync } from "node:child_process";
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { descendantsOf, isAlive, startNode } from "../../support/process.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { CLI, makeCheckout, SKIPPED, SUM, TESTS } from "../../support/verify.js";
import { until } from "../../support/wait.js";

const listing = (dir) => execFileSync("find", [dir, "-printf", "%p %s %T@ %m\\n"]).toString();

it("verifies uncommitted and untracked work, and leaves the checkout as it was", async () => {
  const repo = makeCheckout({ ".gitignore": "*.log\n", ".gitattributes": "*.js filter=spy\n", "old.txt": "" });
  const mark = join(scratch(), "ran");
  writeFiles(repo.dir, { "sum.js": 'module.exports = require("./new é.js");\n', "new é.js": SUM, "old.txt": null });
  writeFiles(repo.dir, { "a.log": "", ".git/hooks/post-index-change": `#!/bin/sh\ntouch ${mark}` });
  chmodSync(join(repo.dir, ".git/hooks/post-index-change"), 0o755);
  for (const key of ["filter.spy.clean", "core.fsmonitor"]) repo.git("config", key, `touch ${mark}; cat`);
  repo.git("config", "filter.spy.required", "true");
  const before = listing(repo.dir);

  const report = await repo.verify();

  expect(report).toMatchObject({ code: 0, verdict: "verified", approvals: [], commands: { test: "npm test" } });
  expect(report.gates[0].evidence).toMatch(/^3 files changed.*: new é.js, old.txt, sum.js.$/);
  expect(report.gates.at(-1).evidence).toContain("Now passing: adds");
  expect(listing(repo.dir)).toBe(before);
  expect(existsSync(mark)).toBe(false);
});

it("fails a skipped test, and shows the commands and the evidence", async () => {
  const repo = makeCheckout();
  writeFiles(repo.dir, { "test/sum.test.js": SKIPPED });

  const { code, stdout, stderr } = await repo.run([], join(repo.dir, "test"));

  expect(code).toBe(1);
  expect(stdout).toMatch(/test +npm test[\s\S]*"adds" failed on the base and is now skipped[\s\S]*Not verified/);
  expect(stderr).toContain("test on the base: fail");
});

it("asks for a person when a check is red on both, and fails if that check is required", async () => {
  const repo = makeCheckout();
  writeFiles(repo.dir, { "notes.md": "Hello" });

  expect(await repo.verify()).toMatchObject({
    code: 3,
    verdict: "needs_approval",
    labels: ["still_red"],
    still_red: ["test"],
  });
  expect(await repo.verify("--check", "test")).toMatchObject({ code: 1, verdict: "failed" });
  expect(await repo.verify("--check", "tset")).toMatchObject({ code: 2, error: expect.stringContaining('"test"') });
});

it.each([
  [["verify"], "It was interrupted, so nothing is verified."],
  [["rehearse", "--upstream"], "It was interrupted before any commit was replayed."],
])("%s says that it was interrupted, and ends its check", async (args, error) => {
  const repo = makeCheckout();
  repo.commit({ "sum.js": SUM, "test/sum.test.js": `${TESTS}test("more", () => {});\n` });
  writeFiles(repo.dir, { "notes.md": "Hello" });
  const run = startNode([CLI, ...args, "--json", "--test", "sleep 170"], { cwd: repo.dir, env: repo.env });
  const check = await run.until("the check runs", () =>
    descendantsOf(run.pid).find(({ command }) => command === "sleep 170"),
  );

  expect(await run.kill("SIGINT")).toBe(1);
  expect(JSON.parse(run.stdout)).toMatchObject({ error });
  await until("the check has ended", () => !isAlive(check.pid));
});
