import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { withFileLock } from "#shared/base/file-lock.js";
import { Problem } from "#shared/base/problem.js";
import { type GitStore, git, gitIn, NEUTRAL_ATTRIBUTES, objectId, tryGit } from "./local.js";
import { type Head, type Remote, remoteHead, remoteProblem, tryRemote, withoutCredentials } from "./remote.js";
import { clearStaleLocks, collectGarbage, isCollectionDue, pin, renewPin } from "./retention.js";

/** Nightkeep's own bare copy of a repo. Any number of threads and processes may use it at once. */
export interface Mirror extends GitStore {
  remote: Remote;
  /** Brings in the watched branch's head. Null while the repo has no commits. */
  fetch(signal?: AbortSignal): Promise<Head | null>;
  /** Makes sure that a commit is here, fetching it if need be, and keeps it from collection. Throws a Problem. */
  ensure(commit: string, signal?: AbortSignal): Promise<void>;
}

const FETCH_TIMEOUT_MS = 30 * 60_000;
const FETCH = ["fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow"];

// Holds no url, which may carry credentials. Objects are readable by all, because the sandbox's user reads them.
const CONFIG = `[core]
	repositoryformatversion = 0
	bare = true
	hooksPath = /dev/null
	fsmonitor = false
	sharedRepository = 0644
	fsync = committed
	quotePath = false
[gc]
	auto = 0
	autoDetach = false
`;

export async function openMirror(dataDir: string, { name, url, branch }: Remote): Promise<Mirror> {
  const remote = { name, url, branch };
  const urlHash = createHash("sha256").update(withoutCredentials(url)).digest("hex").slice(0, 12);
  const gitDir = resolve(dataDir, "mirrors", `${name.replace(/[^\w.-]/g, "_").slice(0, 60)}-${urlHash}.git`);
  const store = { gitDir };
  if (!existsSync(gitDir)) await create(gitDir);

  async function fetch(signal?: AbortSignal): Promise<Head | null> {
    const head = await remoteHead(remote, { signal });
    if (!head) return null;
    await collectIfDue(store, signal);
    if (await renewPin(store, head.commit)) return head;
    await fetchRefs(store, remote, [`+refs/heads/${head.branch}:refs/watched`], signal);
    // git moves a ref only once all that it reaches has arrived.
    const fetched = await readFile(join(gitDir, "refs/watched"), "utf8").catch(() => "");
    if (fetched.trim() === head.commit) return { ...head, commit: await pin(store, head.commit) };
    if (await hasCommit(store, head.commit)) return head;
    // The branch was rewritten between the look and the fetch.
    const commit = await (await gitIn(gitDir)).revparse("refs/watched");
    return { branch: head.branch, commit: await pin(store, commit) };
  }

  async function ensure(commit: string, signal?: AbortSignal): Promise<void> {
    if (await hasCommit(store, commit)) return;
    await fetch(signal);
    await fetchCommit(store, remote, commit, signal);
  }

  return { gitDir, remote, fetch, ensure };
}

/** Brings one commit from `remote`, which may be a submodule's, into the mirror. */
export async function fetchCommit(store: GitStore, remote: Remote, commit: string, signal?: AbortSignal) {
  if (await hasCommit(store, commit)) return;
  // Some servers give out only what a branch reaches.
  await fetchRefs(store, remote, [commit], signal).catch(() =>
    fetchRefs(store, remote, ["+refs/heads/*:refs/fetched/*"], signal, ["--prune", "--no-tags"]),
  );
  if (await hasCommit(store, commit)) return;
  throw new Problem(
    `Commit ${commit.slice(0, 12)} is not in repo "${remote.name}"; a force-push may have replaced it.`,
    "Start the work again from the current head.",
  );
}

/** True only when all that the commit reaches is here too, which an interrupted fetch does not ensure. Pins it. */
export async function hasCommit(store: GitStore, commit: string): Promise<boolean> {
  if (await renewPin(store, commit)) return true;
  const walk = await tryGit(store, [
    "rev-list",
    "--quiet",
    "--objects",
    `${objectId(commit)}^{commit}`,
    "--not",
    "--all",
  ]);
  if (walk.exitCode === 0) await pin(store, commit);
  return walk.exitCode === 0;
}

export async function fetchRefs(
  store: GitStore,
  remote: Remote,
  refs: string[],
  signal?: AbortSignal,
  flags: string[] = [],
) {
  const options = { gitDir: store.gitDir, signal, timeoutMs: FETCH_TIMEOUT_MS };
  const fetch = () => tryRemote(remote, [...FETCH, ...flags], refs, options);
  async function fetchPastStaleLocks() {
    const first = await fetch();
    return first.exitCode !== 0 && (await clearStaleLocks(store)) ? fetch() : first;
  }
  const result = await exclusively(store, fetchPastStaleLocks, signal);
  if (result.exitCode !== 0) throw remoteProblem(remote, "fetch", result);
}

export async function collectIfDue(store: GitStore, signal?: AbortSignal): Promise<void> {
  if (await isCollectionDue(store)) await exclusively(store, () => collectGarbage(store), signal);
}

function exclusively<T>(store: GitStore, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  return withFileLock(`${store.gitDir}.flock`, work, { signal });
}

async function create(gitDir: string): Promise<void> {
  await mkdir(join(gitDir, ".."), { recursive: true, mode: 0o700 });
  await withFileLock(`${gitDir}.flock`, async () => {
    if (existsSync(gitDir)) return;
    const draft = `${gitDir}.new`;
    await rm(draft, { recursive: true, force: true });
    await git({ gitDir: draft }, ["init", "--quiet", "--bare", "--template=", "--shared=0644"]);
    for (const folder of ["info", "pins", "scratch"]) await mkdir(join(draft, folder), { recursive: true });
    await writeFile(join(draft, "config"), CONFIG);
    await writeFile(join(draft, "info/attributes"), NEUTRAL_ATTRIBUTES);
    await writeFile(join(draft, "collected"), "\n");
    await rename(draft, gitDir);
  });
}
