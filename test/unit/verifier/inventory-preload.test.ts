import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { ASK_FOR_NAMES } from "#shared/ecosystems/node-runners.js";

/** The arguments that a runner ends up with, in a project that holds these files. */
function argumentsOf(command, files) {
  const dir = mkdtempSync(join(tmpdir(), "preload-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const runner = { [`node_modules/.bin/${command.split(" ")[0]}`]: "console.log(process.argv.slice(2).join(' '))" };
  for (const [path, text] of Object.entries({ ...runner, ...files })) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
  const script = `${ASK_FOR_NAMES.replaceAll("/tmp/", `${dir}/`)}\nnode node_modules/.bin/${command}`;
  return execFileSync("sh", ["-c", script], { cwd: dir, encoding: "utf8" }).trim();
}

it.each([
  ["mocha -R dot a", {}, "--reporter=spec a"],
  ["mocha --reporter=min a", {}, "--reporter=spec a"],
  ["mocha a", { ".mocharc.yml": "reporter: progress" }, "a --reporter=spec"],
  ["_mocha a", { "package.json": '{"mocha":{"reporter":"dot"}}', "pnpm-workspace.yaml": "" }, "a --reporter=spec"],
  ["mocha -R xunit", { ".mocharc.yml": "reporter: dot" }, "-R xunit"],
  ["mocha b", { ".mocharc.json": '{"reporter":"json"}' }, "b"],
  ["jest -- a", {}, "--verbose -- a"],
  ["vitest run", {}, "run --reporter=verbose"],
  ["vitest run a", { "vitest.config.js": "reporters: []" }, "run a"],
])("`%s` with %j runs with `%s`", (command, files, expected) => {
  expect(argumentsOf(command, files)).toBe(expected);
});
