import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { runProgram } from "#shared/base/program.js";
import { ISOLATED_ENV } from "#shared/git/local.js";

export const TEST_COMMAND = "node --test";
export const TEST_FILE = "total.test.js";

const FILES = {
  "total.js": `/** The price of a cart, in cents. */
exports.total = (items) => {
  let sum = 0;
  for (const item of items) sum += item.price;
  return sum;
};
`,
  [TEST_FILE]: `const assert = require("node:assert");
const { test } = require("node:test");
const { total } = require("./total.js");

test("an empty cart is free", () => {
  assert.equal(total([]), 0);
});

test("three coffees cost three times as much", () => {
  assert.equal(total([{ price: 250, quantity: 3 }]), 750);
});
`,
};

export interface SampleRepo {
  path: string;
  /** The head of main. */
  commit: string;
  git(...args: string[]): Promise<string>;
}

/** A small shop whose total ignores quantities, so that one of its two tests is red. */
export async function createSampleRepo(parent: string): Promise<SampleRepo> {
  const path = join(parent, "shop");
  const identity = ["-c", "user.name=Sample Owner", "-c", "user.email=owner@example.com"];
  const git = async (...args: string[]) =>
    (await runProgram("git", [...identity, ...args], { cwd: path, env: ISOLATED_ENV })).toString().trimEnd();
  await mkdir(path);
  for (const [name, text] of Object.entries(FILES)) await writeFile(join(path, name), text);
  await git("init", "--initial-branch", "main");
  await git("add", "--all");
  await git("commit", "--message", "Price a cart");
  return { path, git, commit: await git("rev-parse", "HEAD") };
}
