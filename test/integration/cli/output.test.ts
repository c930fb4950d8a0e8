import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { cleanEnv, scratch } from "../../support/scratch.js";

const PRINTER = packageFile("test/.build/test/integration/cli/printer.entry.js");
const run = (program, args, more = {}) =>
  execFileSync(program, args, {
    env: cleanEnv(scratch(), { NODE: process.execPath, PRINTER, ...more }),
    stdio: "pipe",
  }).toString();
const onTerminal = (more = {}) =>
  run("script", ["--quiet", "--command", 'stty cols 40; "$NODE" "$PRINTER"', "/dev/null"], more).split("\r\n");

test("a pipe gets whole aligned rows, with no colour and no control characters", () => {
  expect(run(process.execPath, [PRINTER]).split("\n")).toEqual([
    "Looking",
    "ID  STATE  GOAL",
    "a1  done   Fix it now",
    `22         ${"long ".repeat(20).trim()}`,
    "",
  ]);
});

test("a terminal gets our colours but nobody else's codes, and rows that fit", () => {
  expect(onTerminal().slice(2, 4)).toEqual([
    "a1  \u001b[32mdone\u001b[39m   Fix it now",
    "22         long long long long long lon…",
  ]);
  expect(onTerminal({ NO_COLOR: "1" }).join()).not.toContain("\u001b");
});

test("--json prints the value alone and unchanged, with control characters escaped", () => {
  const printed = run(process.execPath, [PRINTER, "--json"]);
  expect(JSON.parse(printed)[0].goal).toContain("\u001b[2J");
  expect(printed.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
});

test("columns line up and rows fit by what a terminal shows, with wide characters and accents", () => {
  expect(onTerminal({ NO_COLOR: "1", WIDE: "1" }).slice(2, 5)).toEqual([
    "a1    done   Fix it now",
    "22           long long long long long l…",
    `日本  e\u0301🚀    ${"語".repeat(13)}…`,
  ]);
});
