import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { withFileLock } from "#shared/base/file-lock.js";
import { Problem } from "#shared/base/problem.js";
import { type GitStore, git, gitIn, objectId, tryGit } from "./local.js";
import { originsOf } from "./origin.js";
import { callRemote, type Head, type Remote, remoteProblem, tryRemote, withoutCredentials } from "./remote.js";
import { lookAtRemote } from "./remote-refs.js";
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
const TAGS = "+refs/tags/*:refs/tags/*";
const BRANCHES = "+refs/heads/*:refs/fetched/*";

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

/**
 * Outranks every `.gitattributes`, so that nothing is hidden from a diff. Line endings and encodings do follow the
 * repo's. Its filters cannot run, since no config that git reads here defines one.
 */
const ATTRIBUTES = "* !diff !merge\n";

export async function openMirror(dataDir: string, { name, url, branch, offers, aside }: Remote): Promise<Mirror> {
  const remote = { name, url, branch, offers, aside };
  const urlHash = createHash("sha256").update(withoutCredentials(url)).digest("hex").slice(0, 12);
  const gitDir = resolve(dataDir, "mirrors", `${name.replace(/[^\w.-]/g, "_").slice(0, 60)}-${urlHash}.git`);
  const store = { gitDir };
  if (!existsSync(gitDir)) await create(gitDir);
  await setFile(store, "info/attributes", ATTRIBUTES);

  async function fetch(signal?: AbortSignal): Promise<Head | null> {
    const seen = await lookAtRemote(remote, { signal });
    if (!seen) return null;
    const { head, tags } = seen;
    await collectIfDue(store, signal);
    await setBranch(store, head.branch);
    if (tags === (await tagsSeen(store)) && (await renewPin(store, head.commit))) return head;
    await fetchWithTags(store, remote, `refs/heads/${head.branch}`, { signal, deepens: true });
    await setFile(store, "tags-seen", tags);
    // git moves a ref only once all that it reaches has arrived.
    const fetched = await fileOf(store, "refs/watched");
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

const fileOf = ({ gitDir }: GitStore, name: string) => readFile(join(gitDir, name), "utf8").catch(() => "");

async function setFile(store: GitStore, name: string, text: string): Promise<void> {
  if ((await fileOf(store, name)) === text) return;
  const draft = join(store.gitDir, "scratch", randomUUID());
  await writeFile(draft, text);
  await rename(draft, join(store.gitDir, name));
}

/** Sets the branch that sandboxes are on. */
export function setBranch(store: GitStore, branch: string): Promise<void> {
  return setFile(store, "HEAD", `ref: refs/heads/${branch}\n`);
}

/** The digest that `lookAtRemote` gave at the last fetch. */
export const tagsSeen = (store: GitStore) => fileOf(store, "tags-seen");

/** What a clone holds besides its commit. Tests may read any of it. */
export interface CloneRefs {
  branch: string;
  /** As lines of `packed-refs`. */
  tags: string;
  /** The commits at which its history is cut off. */
  shallow: string;
}

export async function cloneRefsOf(store: GitStore, knownTags?: string): Promise<CloneRefs> {
  const [head, tags, shallow] = await Promise.all([
    fileOf(store, "HEAD"),
    knownTags ??
      git(store, ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]).then((lines) =>
        lines.toString("latin1"),
      ),
    fileOf(store, "shallow"),
  ]);
  return { branch: head.trim().replace("ref: refs/heads/", ""), tags, shallow };
}

/**
 * Fetches `tip` as the watched branch, and all tags. A partial clone cannot give what it lacks, so its origin is asked
 * first. With `deepens`, so is a shallow clone's, which can do without if that is out of reach.
 */
export async function fetchWithTags(
  store: GitStore,
  remote: Remote,
  tip: string,
  { signal, deepens }: { signal?: AbortSignal; deepens: boolean },
): Promise<void> {
  const [origin] = await originsOf(remote);
  const isIncomplete = origin && (origin.isPartial || (origin.isShallow && deepens));
  let originFault: unknown;
  if (isIncomplete) {
    const flags = (await fileOf(store, "shallow")) ? ["--unshallow"] : [];
    originFault = await fetchRefs(store, origin, [BRANCHES, TAGS], signal, flags).catch((error) => error);
  }
  await fetchRefs(store, remote, [`+${tip}:refs/watched`, TAGS], signal, isIncomplete ? [] : ["--prune"]).catch(
    (error) => Promise.reject(origin?.isPartial && originFault ? originFault : error),
  );
}

/** Brings one commit from `remote`, which may be a submodule's, into the mirror. */
export async function fetchCommit(store: GitStore, remote: Remote, commit: string, signal?: AbortSignal) {
  if (await hasCommit(store, commit)) return;
  // Some servers give out only what a branch reaches.
  await fetchRefs(store, remote, [commit], signal).catch(() =>
    fetchRefs(store, remote, [BRANCHES], signal, ["--prune", "--no-tags"]),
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

async function fetchRefs(store: GitStore, remote: Remote, refs: string[], signal?: AbortSignal, flags: string[] = []) {
  const options = { gitDir: store.gitDir, signal, timeoutMs: FETCH_TIMEOUT_MS };
  const fetch = () => tryRemote({ ...remote, aside: undefined }, [...FETCH, ...flags], refs, options);
  async function fetchPastStaleLocks() {
    const first = await fetch();
    return first.exitCode !== 0 && (await clearStaleLocks(store)) ? fetch() : first;
  }
  // Whoever has the lock may be waiting on the remote too.
  const result = await callRemote(remote, () => withFileLock(lockOf(store.gitDir), fetchPastStaleLocks, { signal }));
  if (result.exitCode !== 0) throw remoteProblem(remote, "fetch", result);
}

export async function collectIfDue(store: GitStore, signal?: AbortSignal): Promise<void> {
  if (await isCollectionDue(store))
    await withFileLock(lockOf(store.gitDir), () => collectGarbage(store), { signal, ifFree: true });
}

const lockOf = (gitDir: string) => `${gitDir}.flock`;

async function create(gitDir: string): Promise<void> {
  await mkdir(join(gitDir, ".."), { recursive: true, mode: 0o700 });
  await withFileLock(lockOf(gitDir), async () => {
    if (existsSync(gitDir)) return;
    const draft = `${gitDir}.new`;
    await rm(draft, { recursive: true, force: true });
    await git({ gitDir: draft }, ["init", "--quiet", "--bare", "--template=", "--shared=0644"]);
    for (const folder of ["info", "pins", "scratch"]) await mkdir(join(draft, folder), { recursive: true });
    await writeFile(join(draft, "config"), CONFIG);
    await writeFile(join(draft, "collected"), "\n");
    await rename(draft, gitDir);
  });
}
