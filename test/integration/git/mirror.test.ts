import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, utimesSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { takeFileLock } from "#shared/base/file-lock.js";
import { createBundle, importBundle } from "#shared/git/bundle.js";
import { commitFiles } from "#shared/git/commit.js";
import { readFileAt } from "#shared/git/files.js";
import { tryGit } from "#shared/git/local.js";
import { openMirror } from "#shared/git/mirror.js";
import { remoteHead } from "#shared/git/remote-refs.js";
import { writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { processesRunning } from "../sandbox/machine.js";
import { mirrored } from "./fixture.js";

test("a repo with no commits has no head until its first, on whatever branch", async () => {
  const { repo, mirror } = await mirrored(undefined, { branch: "trunk" });
  expect(await mirror.fetch()).toBeNull();
  const commit = repo.commit({ a: "1" });
  expect(await mirror.fetch()).toEqual({ branch: "trunk", commit });

  repo.remote("symbolic-ref", "HEAD", "refs/heads/never-pushed");
  expect(await remoteHead(repo)).toEqual({ branch: "trunk", commit });
  await expect(remoteHead({ ...repo, branch: "main" })).rejects.toThrow(/no branch "main".*one of: trunk/);
});

test("a force-pushed head is followed, and what it replaced stays usable", async () => {
  const { home, repo, mirror, commit } = await mirrored({ a: "1" });
  const replaced = await commit({ a: "2" });
  repo.git("commit", "--quiet", "--amend", "--message", "Reworded");
  repo.git("push", "--quiet", "--force", "origin", "HEAD");
  repo.remote("gc", "--quiet", "--prune=now");

  expect((await mirror.fetch()).commit).toBe(repo.git("rev-parse", "HEAD"));
  await mirror.ensure(replaced);
  expect(await readFileAt(mirror, replaced, "a")).toBe("2");
  const elsewhere = await openMirror(join(home, "elsewhere"), repo);
  await expect(elsewhere.ensure(replaced)).rejects.toThrow(/force-push/);
});

test("many users of one mirror fetch at once, past the lock files of a killed git", async () => {
  const { dataDir, repo, mirror } = await mirrored({ a: "1" });
  writeFiles(mirror.gitDir, { "refs/watched.lock": "", "packed-refs.lock": "", "shallow.lock": "" });
  const commit = repo.commit({ a: "2" });
  const fetchFrom = async (folder) => (await (await openMirror(folder, repo)).fetch()).commit;
  const folders = [dataDir, dataDir, dataDir, `${dataDir}-new`, `${dataDir}-new`, `${dataDir}-new`];
  expect(await Promise.all(folders.map(fetchFrom))).toEqual(folders.map(() => commit));
});

test("collection drops commits that nobody has used for weeks and keeps the rest", async () => {
  const { repo, mirror } = await mirrored({ a: "1" });
  const [used, unused] = await Promise.all(["used", "unused"].map((a) => commitFiles(mirror, repo.first, { a })));
  for (const path of readdirSync(mirror.gitDir, { recursive: true })) utimesSync(join(mirror.gitDir, path), 1, 1);
  await mirror.ensure(used);
  await mirror.fetch();

  expect(await readFileAt(mirror, used, "a")).toBe("used");
  expect(await readFileAt(mirror, repo.first, "a")).toBe("1");
  expect((await tryGit(mirror, ["cat-file", "-e", unused])).exitCode).toBe(1);
});

test("a bundle carries a change to a mirror that has never fetched, and a damaged one is refused", async () => {
  const { home, repo, mirror } = await mirrored({ a: "1" });
  const commit = await commitFiles(mirror, repo.first, { "new/b": "2" });
  const bundle = await createBundle(mirror, repo.first, commit);
  const other = await openMirror(join(home, "other"), repo);

  await expect(importBundle(other, bundle.subarray(0, -60))).rejects.toThrow(/damaged/);
  await expect(importBundle(other, Buffer.from("text"))).rejects.toThrow(/not a git bundle/);
  expect([await importBundle(other, bundle), await importBundle(other, bundle)]).toEqual([commit, commit]);
  expect(await readFileAt(other, commit, "new/b")).toBe("2");
  expect(await importBundle(other, await createBundle(mirror, repo.first, repo.first))).toBe(repo.first);
  writeFiles(home, { "change.bundle": bundle });
  expect(repo.git("bundle", "unbundle", join(home, "change.bundle"))).toBe(`${commit} HEAD`);
});

test("the user's ssh settings are used, and a remote that hangs is given up with its helper", async () => {
  const { home, repo } = await mirrored({ a: "1" });
  const seconds = `600.${process.pid}2`;
  writeFiles(home, {
    ".gitconfig": `[core]\nsshCommand = ${home}/ssh\n[ssh]\nvariant = simple\n`,
    ssh: `#!/bin/sh\n[ "$1" = stalled.invalid ] && exec sleep ${seconds}\nexec sh -c "$2"\n`,
  });
  chmodSync(join(home, "ssh"), 0o755);
  vi.stubEnv("GIT_SSH_COMMAND", undefined);
  const mirror = await openMirror(join(home, "ssh-data"), { name: "app", url: `forge.invalid:${repo.url}` });
  expect((await mirror.fetch()).commit).toBe(repo.first);

  const stalled = { name: "app", url: "stalled.invalid:app.git" };
  await expect(remoteHead(stalled, { timeoutMs: 300 })).rejects.toThrow(/did not answer in time.*network/);
  await until("the helper has gone", () => processesRunning("sleep", seconds).length === 0);
});

test("a fetch stands aside while it waits for another fetch's lock", async () => {
  const { home, repo } = await mirrored({ a: "1" });
  writeFiles(home, { ssh: '#!/bin/sh\nexec sh -c "$2"\n' });
  chmodSync(join(home, "ssh"), 0o755);
  vi.stubEnv("GIT_SSH_COMMAND", join(home, "ssh"));
  vi.stubEnv("GIT_SSH_VARIANT", "simple");
  let calls = 0;
  const aside = (call) => {
    calls += 1;
    return call();
  };
  const mirror = await openMirror(join(home, "ssh-data"), { name: "app", url: `forge.invalid:${repo.url}`, aside });
  const others = await takeFileLock(`${mirror.gitDir}.flock`);
  const fetching = mirror.fetch();
  await until("it has stood aside for its look and for its fetch", () => calls === 2);
  others.release();
  expect([(await fetching).commit, calls]).toEqual([repo.first, 2]);
});

test("a refused login never prompts, names the remedy, and shows or stores no password", async () => {
  const { home } = await mirrored();
  const logins = [];
  const server = createServer((request, response) => {
    logins.push(request.headers.authorization);
    response.writeHead(401, { "www-authenticate": "Basic" }).end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const address = `127.0.0.1:${server.address().port}/app.git`;

  await expect(remoteHead({ name: "app", url: `http://${address}` })).rejects.toThrow(/without a prompt/);
  for (const login of ["me:hunter2secret", "hunter2secret"]) {
    const mirror = await openMirror(join(home, "http"), { name: "app", url: `http://${login}@${address}` });
    const { name, message } = await mirror.fetch().catch((error) => error);
    expect(`${name}: ${message}`).toMatch(/^Problem: Cannot reach repo "app".*credential helper/);
    expect(message + readFileSync(join(mirror.gitDir, "config"))).not.toContain("hunter2");
  }
  expect(logins).toContain(`Basic ${btoa("me:hunter2secret")}`);
  await expect(remoteHead({ name: "app", url: join(home, "absent") })).rejects.toThrow(/Check the repo's url/);
});
