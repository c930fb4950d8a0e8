import { execFile } from "node:child_process";
import { cpSync, existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { makeRepo } from "../../support/repo.js";
import { cleanEnv, scratch, writeFiles } from "../../support/scratch.js";

const run = promisify(execFile);
// npm keeps the machine's settings, which say how to reach its registry.
const npm = (cwd, ...args) => run("npm", [...args, "--no-audit", "--no-fund", "--prefer-offline"], { cwd });

/** A repository with this checkout's files as they are now, and nothing built. */
async function copyOfSource() {
  const repo = makeRepo(undefined, { name: "nightkeep" });
  const { stdout } = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: packageFile("."),
  });
  for (const path of stdout.split("\0").filter((each) => each && existsSync(packageFile(each))))
    cpSync(packageFile(path), join(repo.dir, path));
  repo.commit({});
  return repo;
}

const SOURCES = {
  async "npm pack"(repo) {
    symlinkSync(packageFile("node_modules"), join(repo.dir, "node_modules"));
    const { stdout } = await npm(repo.dir, "pack", "--silent");
    return ["--global", join(repo.dir, stdout.trim().split("\n").at(-1))];
  },
  "a git URL": (repo) => [`git+file://${repo.url}`],
};

it.each(Object.keys(SOURCES))("runs the demo when installed from %s", { timeout: 900_000 }, async (source) => {
  const home = scratch();
  const args = await SOURCES[source](await copyOfSource());
  writeFiles(home, { "package.json": "{}" });
  await npm(home, "install", "--prefix", home, ...args);
  const program = join(home, args.includes("--global") ? "bin" : "node_modules/.bin", "nightkeep");
  const { stdout, stderr } = await run(program, ["demo"], { cwd: scratch(), env: cleanEnv(home) });
  expect(stdout + stderr).toMatch(/scripted/);
  expect(stdout).toMatch(/nightkeep\/[0-9a-f]{12}/);
});
