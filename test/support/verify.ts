import { packageFile } from "#shared/base/paths.js";
import { startNode } from "./process.js";
import { makeRepo } from "./repo.js";
import { cleanEnv, scratch } from "./scratch.js";

export const CLI = packageFile("dist/services/cli/main.js");
export const SUM = "exports.sum = (a, b) => a + b;\n";
export const BROKEN_SUM = "exports.sum = (a, b) => a - b;\n";
export const TESTS = `const { test } = require("node:test");
const assert = require("node:assert");
const { sum } = require("../sum.js");
test("adds", () => assert.equal(sum(2, 3), 5));
test("keeps zero", () => assert.equal(sum(0, 0), 0));
`;
export const SKIPPED = TESTS.replace('test("adds"', 'test.skip("adds"');

/** A checkout of a small npm project whose main is red, and `nightkeep verify` to run in it. */
export function makeCheckout(files = {}, options = {}) {
  const project = { "package.json": '{"scripts":{"test":"node --test"}}', "sum.js": BROKEN_SUM };
  const repo = makeRepo({ ...project, "test/sum.test.js": TESTS, ...files }, options);
  const env = cleanEnv(scratch());

  async function run(args, cwd = repo.dir) {
    const started = startNode([CLI, "verify", ...args], { cwd, env });
    return { code: await started.exited, stdout: started.stdout, stderr: started.stderr };
  }
  async function verify(...args) {
    const { code, stdout } = await run(["--json", ...args]);
    const report = JSON.parse(stdout);
    return { code, ...report, labels: report.approvals?.map(({ label }) => label) };
  }
  return { ...repo, env, run, verify };
}
