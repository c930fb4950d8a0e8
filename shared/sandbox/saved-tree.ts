// A checkout that is kept with git's index of it. A workspace laid over it writes only the files that differ.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hashOf } from "#shared/base/hash.js";
import { oncePer } from "#shared/base/remember.js";
import { isAttributesFile } from "#shared/git/attributes.js";
import type { TreeEntry } from "#shared/git/files.js";
import { type GitStore, git, PARALLEL_CHECKOUT, records } from "#shared/git/local.js";
import { type CacheEntry, type HeldEntry, holdEntry, membersOf, writeEntry } from "./cache-store.js";
import { grantToSandbox } from "./user.js";

/** Beyond this many differing files, a new checkout is saved. */
const MAX_DRIFT = 500;
const COMMIT = "commit";

export const treeIn = (entry: string) => ({ dir: join(entry, "tree"), index: join(entry, "index") });

export const commitOf = (entry: string) => readFile(join(entry, COMMIT), "utf8");

function inTree(entry: string, signal?: AbortSignal) {
  const { dir, index } = treeIn(entry);
  return { cwd: dir, env: { ...PARALLEL_CHECKOUT, GIT_WORK_TREE: dir, GIT_INDEX_FILE: index }, signal };
}

/** A file that is the same in two commits is checked out the same only if this is. */
export const attributesOf = oncePer((entries: readonly TreeEntry[]) =>
  hashOf(entries.filter(({ path }) => isAttributesFile(path))),
);

/** Has the index note each file's present owner and times, or every workspace would write the file again. */
export async function refreshIndex(store: GitStore, entry: string, signal?: AbortSignal): Promise<void> {
  await git(store, ["update-index", "-q", "--ignore-submodules", "--refresh"], inTree(entry, signal));
}

/** A saved checkout that is near to `commit`. No command has ever written to it. */
export async function holdTreeNear(
  store: GitStore,
  family: CacheEntry,
  commit: string,
  signal?: AbortSignal,
): Promise<HeldEntry> {
  const [latest] = await membersOf(family, COMMIT);
  const held = latest && (await holdEntry(latest.entry, signal));
  if (held && (latest.text === commit || (await isNear(store, held.path, commit)))) return held;
  held?.release();

  async function fill(draft: string): Promise<void> {
    await mkdir(treeIn(draft).dir);
    await git(store, ["read-tree", "--reset", "-u", commit], inTree(draft, signal));
    await grantToSandbox(treeIn(draft).dir);
    await refreshIndex(store, draft, signal);
    await writeFile(join(draft, COMMIT), commit);
  }
  const entry = { ...family, key: `${family.key}+${commit}` };
  for (;;) {
    await writeEntry(entry, fill, signal);
    const made = await holdEntry(entry, signal);
    if (made) return made;
  }
}

function isNear(store: GitStore, entry: string, commit: string): Promise<boolean> {
  const args = ["diff-index", "--cached", "--name-only", "--no-renames", "-z", commit];
  return git(store, args, inTree(entry)).then(
    (names) => records(names).length <= MAX_DRIFT,
    () => false,
  );
}
