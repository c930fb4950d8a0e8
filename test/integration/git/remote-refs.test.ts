import { appendFileSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { lookAtRemote, remoteBranches, remoteHead } from "#shared/git/remote-refs.js";
import { startGitHttp } from "../../support/git-http.js";
import { makeRepo } from "../../support/repo.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";

const AN_HOUR_MS = 3_600_000;

/** A repo on a forge that has had 5,000 pull requests, which make a list of 300 KB. */
async function busyRepo() {
  const repo = makeRepo({ a: "1" });
  repo.remote("branch", "next");
  const pulls = Array.from({ length: 5000 }, (_, n) => `${repo.first} refs/pull/${n}/head\n`);
  appendFileSync(join(repo.url, "packed-refs"), pulls.join(""));
  const server = await startGitHttp();
  async function bytesOf(work) {
    const before = server.sentBytes();
    await work();
    return server.sentBytes() - before;
  }
  return { repo, remote: { name: repo.name, url: server.urlOf(repo) }, bytesOf };
}

test("a poll that finds nothing new does not download the refs of pull requests", async () => {
  const { remote, bytesOf } = await busyRepo();
  expect(await bytesOf(() => remoteHead(remote))).toBeGreaterThan(300_000);
  expect(await bytesOf(() => remoteHead(remote))).toBeLessThan(2000);
  expect(await bytesOf(() => remoteHead({ ...remote, branch: "next" }))).toBeLessThan(2000);
  expect(await bytesOf(() => remoteBranches(remote))).toBeLessThan(2000);
});

test("such a repo's new default branch is seen with the next push, or else after an hour", async () => {
  const { repo, remote } = await busyRepo();
  await remoteHead(remote);
  repo.remote("symbolic-ref", "HEAD", "refs/heads/next");
  const pushed = repo.commit({ a: "2" });
  expect(await remoteHead(remote)).toEqual({ branch: "next", commit: repo.first });

  repo.remote("symbolic-ref", "HEAD", "refs/heads/main");
  const later = vi.spyOn(performance, "now").mockReturnValue(performance.now() + AN_HOUR_MS);
  onTestFinished(() => later.mockRestore());
  expect(await remoteHead(remote)).toEqual({ branch: "main", commit: pushed });
});

test("tags have the same digest whether or not the branch is named", async () => {
  const { repo, remote } = await busyRepo();
  repo.remote("tag", "--annotate", "--message", "First", "v1");
  expect(await lookAtRemote({ ...remote, branch: "main" })).toEqual(await lookAtRemote(remote));
});

/** Git itself notes each of its runs, as the user's config tells it to. */
function watchGitRuns() {
  const home = scratch();
  const trace = join(home, "trace");
  writeFiles(home, { config: `[trace2]\nnormalTarget = ${trace}\n` });
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(home, "config"));
  onTestFinished(() => vi.unstubAllEnvs());
  return async (work) => {
    rmSync(trace, { force: true });
    await work();
    return existsSync(trace) && readFileSync(trace, "utf8").includes("ls-remote");
  };
}

test.each(["url", "dir"])("a repo on this machine (%s) costs no git until one of its refs moves", async (kind) => {
  const repo = makeRepo({ a: "1" });
  const [remote, git] = [{ name: repo.name, url: repo[kind] }, kind === "url" ? repo.remote : repo.git];
  const runsGit = watchGitRuns();
  const look = () => lookAtRemote(remote);
  async function after(change) {
    await until("a look needs no git", async () => !(await runsGit(look)));
    change();
    expect(await runsGit(look)).toBe(true);
    return look();
  }
  const { tags } = await look();
  const second = (await after(() => repo.commit({ a: "2" }))).head.commit;
  expect(second).toBe(repo.git("rev-parse", "HEAD"));
  expect((await after(() => git("tag", "release/1"))).tags).not.toBe(tags);
  await after(() => git("pack-refs", "--all"));
  expect((await after(() => git("tag", "--delete", "release/1"))).tags).toBe(tags);
  await after(() => git("branch", "team/next", repo.first));
  expect((await after(() => git("symbolic-ref", "HEAD", "refs/heads/team/next"))).head.commit).toBe(repo.first);
  expect((await after(() => git("update-ref", "refs/heads/team/next", second))).head.commit).toBe(second);

  await until("a look needs no git", async () => !(await runsGit(look)));
  renameSync(remote.url, join(scratch(), "moved"));
  rmSync(repo.url, { recursive: true, force: true });
  await expect(look()).rejects.toThrow(/Cannot reach/);
});
