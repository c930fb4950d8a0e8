// Git LFS without its filter: git-lfs only moves objects between the mirror and the server, and never sees a worktree.
// Work holds an LFS file's content like any other's, so it travels in the bundle and the gates read it. It becomes a
// pointer when it is offered.
import { hash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Problem } from "#shared/base/problem.js";
import { SYMLINK_MODE } from "#shared/domain/change.js";
import { filtersAt, isAttributesFile } from "./attributes.js";
import { commitEntries } from "./commit.js";
import { entriesAt, type TreeEntry } from "./files.js";
import { type GitStore, git, gitLine, records, tryGit } from "./local.js";
import { originsOf } from "./origin.js";
import { callRemote, localPathOf, type Remote, remoteProblem, tryGitAsUser } from "./remote.js";

export const LFS_FILTER = "lfs";
export const MAX_POINTER_BYTES = 1024;
const TRANSFER_TIMEOUT_MS = 30 * 60_000;
const OBJECTS_IN_A_PUSH = 500;

/** A server, and the trusted commit whose `.lfsconfig` may name another. A candidate is trusted only once approved. */
export interface LfsSource {
  remote: Remote;
  trusted: string;
  signal?: AbortSignal | undefined;
}

/** The object that a pointer file stands for. */
export function objectNamedBy(text: string): string | undefined {
  return /^version https:\/\/\S+\r?\noid sha256:([0-9a-f]{64})\r?\nsize \d+\s*$/.exec(text)?.[1];
}

export function lfsObjectPath({ gitDir }: GitStore, id: string): string {
  return join(gitDir, "lfs/objects", id.slice(0, 2), id.slice(2, 4), id);
}

async function tryLfs(store: GitStore, { remote, trusted, signal }: LfsSource, args: string[]) {
  const keys = String.raw`^lfs\.(url|pushurl|fetchinclude|fetchexclude)$`;
  const listing = ["config", "-z", "--no-includes", "--blob", `${trusted}:.lfsconfig`, "--get-regexp", keys];
  const declared = records((await tryGit(store, listing)).stdout).map((entry) => entry.replace("\n", "="));
  const path = localPathOf(remote.url);
  const settings = [
    // A repo on a server may not name a folder of this machine.
    ...declared.filter((setting) => path || !/^lfs\.\w*url=(?!https?:|ssh:)/.test(setting)),
    `remote.origin.url=${path ? pathToFileURL(path) : remote.url}`,
    // Relative, since a remote on this machine is given the setting too.
    "lfs.storage=lfs",
    "lfs.fetchrecentalways=false",
  ];
  const options = { gitDir: store.gitDir, signal, timeoutMs: TRANSFER_TIMEOUT_MS };
  return callRemote(remote, () =>
    tryGitAsUser([...settings.flatMap((setting) => ["-c", setting]), "lfs", ...args], options),
  );
}

/** Brings in a commit's objects, unless the `wanted` are here. A clone that lacks some has them from its origin. */
export async function fetchLfs(store: GitStore, source: LfsSource, commit: string, wanted: string[]): Promise<void> {
  if (wanted.every((id) => existsSync(lfsObjectPath(store, id)))) return;
  let problem: Problem | undefined;
  for (const remote of [source.remote, ...(await originsOf(source.remote))]) {
    const result = await tryLfs(store, { ...source, remote }, ["fetch", "origin", commit]);
    if (result.exitCode === 0) return;
    problem = remoteProblem(remote, "fetch the LFS files of", result);
  }
  throw problem;
}

/** `commit` with a pointer for each LFS file that differs from the trusted commit's. Their objects are uploaded. */
export async function uploadLfs(store: GitStore, source: LfsSource, commit: string): Promise<string> {
  const entries = await entriesAt(store, commit, "latin1");
  if (!entries.some(({ path }) => isAttributesFile(path))) return commit;
  const before = new Map((await entriesAt(store, source.trusted, "latin1")).map(({ path, id }) => [path, id]));
  const changed = entries.filter(({ path, id, mode }) => before.get(path) !== id && mode < SYMLINK_MODE);
  const paths = changed.map(({ path }) => path);
  const filters = await filtersAt(store, commit, paths);
  const pointers: TreeEntry[] = [];
  const objects = new Set<string>();
  for (const entry of changed.filter(({ path }) => filters.get(path) === LFS_FILTER)) {
    const content = await git(store, ["cat-file", "blob", entry.id]);
    // git-lfs leaves an empty file and a pointer as they are.
    if (content.length === 0 || objectNamedBy(content.toString("latin1", 0, MAX_POINTER_BYTES))) continue;
    const id = await storeObject(store, content);
    const input = `version https://git-lfs.github.com/spec/v1\noid sha256:${id}\nsize ${content.length}\n`;
    pointers.push({ ...entry, id: await gitLine(store, ["hash-object", "-w", "--stdin"], { input }) });
    objects.add(id);
  }
  for (const ids = [...objects]; ids.length > 0; ) {
    const result = await tryLfs(store, source, ["push", "--object-id", "origin", ...ids.splice(0, OBJECTS_IN_A_PUSH)]);
    if (result.exitCode !== 0) throw remoteProblem(source.remote, "upload LFS files to", result);
  }
  return pointers.length === 0 ? commit : commitEntries(store, commit, pointers, "Store files in LFS");
}

async function storeObject(store: GitStore, content: Buffer): Promise<string> {
  const id = hash("sha256", content);
  const [draft, path] = [join(store.gitDir, "scratch", randomUUID()), lfsObjectPath(store, id)];
  await writeFile(draft, content);
  await mkdir(dirname(path), { recursive: true });
  await rename(draft, path);
  return id;
}
