import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { commitFiles } from "#shared/git/commit.js";
import { openMirror } from "#shared/git/mirror.js";
import { deleteBranchAt, pushBranch } from "#shared/git/push.js";
import { writeFiles } from "../../support/scratch.js";
import { mirrored } from "./fixture.js";

function installHooks(folder, names, script) {
  for (const name of names) {
    writeFiles(folder, { [name]: `#!/bin/sh\n${script}\n` });
    chmodSync(join(folder, name), 0o755);
  }
}

test("a push only creates, even where it could fast-forward, and is safe to repeat", async () => {
  const { repo, mirror } = await mirrored({ a: "1" });
  const fix = await commitFiles(mirror, repo.first, { a: "2" });
  const later = await commitFiles(mirror, fix, { a: "3" });

  expect(await pushBranch(mirror, fix, "nightkeep/t")).toBe("pushed");
  expect(await pushBranch(mirror, fix, "nightkeep/t")).toBe("pushed");
  expect(await pushBranch(mirror, later, "nightkeep/t")).toBe("taken");
  expect(repo.remote("rev-parse", "nightkeep/t")).toBe(fix);
  for (const branch of ["main", "nightkeep", "nightkeep/../main", "nightkeep/a:refs/heads/main", "nightkeep/*"]) {
    await expect(pushBranch(mirror, fix, branch)).rejects.toThrow(/Refusing/);
    await expect(deleteBranchAt(mirror, branch, repo.first)).rejects.toThrow(/Refusing/);
  }
  expect(repo.branches()).toEqual(["main", "nightkeep/t"]);
});

test("a branch is deleted only while no person has moved it", async () => {
  const { repo, mirror } = await mirrored({ a: "1" });
  const fix = await commitFiles(mirror, repo.first, { a: "2" });
  for (const branch of ["nightkeep/kept", "nightkeep/untouched"]) await pushBranch(mirror, fix, branch);
  repo.git("fetch", "--quiet");
  repo.git("checkout", "--quiet", "nightkeep/kept");
  repo.commit({ a: "mine" });

  expect(await deleteBranchAt(mirror, "nightkeep/kept", fix)).toBe("touched");
  expect(await deleteBranchAt(mirror, "nightkeep/untouched", fix)).toBe("deleted");
  expect(await deleteBranchAt(mirror, "nightkeep/untouched", fix)).toBe("gone");
  expect(repo.offers()).toEqual(["nightkeep/kept"]);
});

test("a bare remote's policy is obeyed, and its refusal reported", async () => {
  const { repo, mirror } = await mirrored({ a: "1" });
  installHooks(join(repo.url, "hooks"), ["pre-receive"], "echo frozen for the release; exit 1");
  await expect(pushBranch(mirror, repo.first, "nightkeep/t")).rejects.toThrow(
    /frozen for the release.*Allow this user/s,
  );
});

test("a watched checkout keeps its files, index and HEAD, and none of the owner's hooks runs", async () => {
  const { home, dataDir, repo } = await mirrored({ a: "1", b: "1" });
  repo.git("checkout", "--quiet", "-b", "feature");
  writeFiles(repo.dir, { a: "staged" });
  repo.git("add", "a");
  writeFiles(repo.dir, { b: "edited", c: "untracked" });
  const hooks = ["pre-push", "pre-receive", "update", "post-receive", "post-update", "reference-transaction"];
  for (const folder of [join(repo.dir, ".git/hooks"), join(home, "hooks")])
    installHooks(folder, hooks, `touch ${home}/ran`);
  writeFiles(home, { ".gitconfig": `[core]\nhooksPath = ${home}/hooks\n` });
  const state = () =>
    ["a", "b", "c", ".git/index", ".git/HEAD", ".git/config"].map((path) => readFileSync(join(repo.dir, path)));
  const before = state();

  const mirror = await openMirror(dataDir, { name: "app", url: repo.dir, branch: "main" });
  const fix = await commitFiles(mirror, (await mirror.fetch()).commit, { z: "fix" });
  for (const branch of ["nightkeep/a", "nightkeep/b"]) expect(await pushBranch(mirror, fix, branch)).toBe("pushed");
  expect(await deleteBranchAt(mirror, "nightkeep/b", fix)).toBe("deleted");
  expect(state()).toEqual(before);
  expect(existsSync(join(home, "ran"))).toBe(false);

  repo.git("checkout", "--quiet", "nightkeep/a");
  expect(await deleteBranchAt(mirror, "nightkeep/a", fix)).toBe("touched");
  const revised = await commitFiles(mirror, fix, { z: "revised" });
  await expect(pushBranch(mirror, revised, "nightkeep/a", { from: fix })).rejects.toThrow("Switch to another branch");
  expect((await (await openMirror(dataDir, { name: "app", url: repo.dir })).fetch()).branch).toBe("main");
});
