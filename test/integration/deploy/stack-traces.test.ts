import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { withSourceLines } from "#shared/base/stack-trace.js";
import { makeRepo } from "../../support/repo.js";
import { scratch } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";

/** Stands for a bug: one of Node's own functions throws, in the calls for which `when` holds. */
function breaking(module, name, when = "true") {
  const file = join(scratch(), "break.cjs");
  writeFileSync(
    file,
    `const { isMainThread } = require("node:worker_threads"), owner = require("node:${module}"), real = owner.${name};
    owner.${name} = (...args) => { if (${when}) throw new Error("Broken"); return real(...args); };
    require("node:module").syncBuiltinESMExports();`,
  );
  return { NODE_OPTIONS: `--require ${file}` };
}

/** The source line that the product's first frame names, once the trace has been shown. */
function blamedLine(output) {
  const [, file, line] = /break\.cjs.*?at [^/]*?(\/[^:]+\.ts):(\d+):\d+/s.exec(output) ?? [];
  return file && readFileSync(file, "utf8").split("\n")[line - 1];
}

const config = () => `[[repos]]\nurl = "${makeRepo({ "notes.txt": "" }).url}"`;

test("a trace of the command line names the source line", async () => {
  const { cli } = await makeStack({ config: config() });
  const { code, stderr } = await cli(["signal", "patrol"], { env: breaking("crypto", "randomBytes") });
  expect([code, blamedLine(stderr)]).toEqual([1, expect.stringContaining("randomBytes(")]);
});

test("so does one of a service's main thread, started as the image starts it", async () => {
  const { env } = await makeStack({ config: config() });
  const { stdout } = spawnSync(packageFile("deploy/container/nightkeep"), ["service", "filter"], {
    env: { ...env, ...breaking("http", "createServer") },
    encoding: "utf8",
  });
  expect(blamedLine(stdout)).toContain("createServer(");
});

test("so does one of an actor's thread", async () => {
  const { launch } = await makeStack({ config: config() });
  const filter = launch("filter", { env: breaking("crypto", "randomUUID", "!isMainThread") });
  expect(await filter.until("it logs a trace", () => blamedLine(filter.stdout))).toContain("randomUUID(");
});

test("so does one of a pool thread, under `up`", async () => {
  const stack = await makeStack({ config: config() });
  const env = breaking("fs", "mkdtempSync", 'args[0].endsWith("outputs-")');
  const up = await stack.up(["--only", "executor"], { env });
  const input = 'goal = "Crash"\nsteps = [{ id = "a", action = { type = "shell", command = "true" } }]';
  await stack.cli(["run", "--plan", "/dev/stdin"], { input });
  expect(await up.until("it logs a trace", () => blamedLine(up.stderr))).toContain("mkdtempSync(");
});

test("frames with no map, and files outside the package, are left as they are", () => {
  const outside = join(scratch(), "x.js");
  writeFileSync(`${outside}.map`, '{"version":3,"sources":["x.ts"],"names":[],"mappings":"AAAA"}');
  const stack = `Error: x\n    at f (file://${outside}:1:1)\n    at file://${packageFile("dist/none.js")}:1:1`;
  expect(withSourceLines(stack)).toBe(stack);
});
