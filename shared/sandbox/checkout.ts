import { constants, existsSync } from "node:fs";
import { chmod, copyFile, lstat, readFile, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ProgramOptions } from "#shared/base/program.js";
import { SUBMODULE_MODE } from "#shared/domain/change.js";
import { filtersAt, isAttributesFile } from "#shared/git/attributes.js";
import { entriesAt, putInIndex, type TreeEntry } from "#shared/git/files.js";
import {
  fetchLfs,
  LFS_FILTER,
  type LfsSource,
  lfsObjectPath,
  MAX_POINTER_BYTES,
  objectNamedBy,
} from "#shared/git/lfs.js";
import { type GitStore, git, PARALLEL_CHECKOUT, records } from "#shared/git/local.js";
import type { CloneRefs } from "#shared/git/mirror.js";
import { withoutCredentials } from "#shared/git/remote.js";
import { fetchSubmodules } from "#shared/git/submodules.js";
import { writeGitFolder } from "./git-folder.js";
import { pathBytes } from "./host-files.js";
import { providePipe } from "./pipe.js";
import { grantFewToSandbox, grantWrittenToSandbox } from "./user.js";
import { layoutOf, type Workspace } from "./workspace-layout.js";

/** Options for the host's git on a worktree. The mirror is named as its git folder, so `.git` there is never read. */
export function inWorktree(workspace: Workspace, more: ProgramOptions = {}): ProgramOptions {
  return { ...inFolder(workspace, ".", layoutOf(workspace.root).index), ...more };
}

/** Git resolves the links in its worktree's path, so it must run inside the overlay's namespace. */
function inFolder({ root, dir, overlay }: Workspace, path: string, index: string): ProgramOptions {
  const env = { ...PARALLEL_CHECKOUT, GIT_WORK_TREE: join(layoutOf(root).dir, path), GIT_INDEX_FILE: index };
  return overlay ? { under: [...overlay.enter, `--wd=${join(dir, path)}`], env } : { cwd: join(dir, path), env };
}

export interface CheckOutOptions extends LfsSource {
  entries: readonly TreeEntry[];
  /**
   * The index of a saved checkout that lies under the worktree, and whether it was made with the same attributes. With
   * `exactly`, its tracked files are known to be that commit's, so only the difference needs a look.
   */
  over?: { index: string; isAlike: boolean; exactly?: string | undefined } | undefined;
  /** Ignore patterns for what the caches have put in the worktree. */
  excludes: Buffer;
  refs: CloneRefs;
}

/**
 * Writes the commit's files as a clone would, over whatever the caches have put in the worktree. Gives its submodules'
 * paths (latin1), and whether any file is LFS content.
 */
export async function checkOut(workspace: Workspace, { entries, over, excludes, refs, ...source }: CheckOutOptions) {
  const { commit } = workspace;
  const { remote, trusted, signal } = source;
  const layout = layoutOf(workspace.root);
  const from = over?.isAlike ? over.exactly : undefined;
  if (over) {
    await copyFile(over.index, layout.index);
    // Git reads every file that is no older than its index, in case it has changed since. A saved one cannot have.
    // Only an index that git writes anew may be dated so: a date ahead would hide an edit in this same second.
    if (from !== commit) await utimes(layout.index, new Date(), new Date(Date.now() + 1000));
    // An entry that is put in anew has no times, so git writes its file again.
    if (!over.isAlike) await putInIndex(workspace, entries, inWorktree(workspace));
  }
  const readTree = (...args: string[]) =>
    git(workspace, ["read-tree", "-u", ...args, commit], inWorktree(workspace, { signal }));
  async function writeFiles(): Promise<void> {
    if (from === commit) return;
    // It fails where this mirror lacks that commit, or a file that setup wrote is in the way.
    await (from ? readTree("-m", from).catch(() => readTree("--reset")) : readTree("--reset"));
  }
  const sideBySide = [writeFiles(), providePipe(layout.pipes)];
  // After a failure the folder is removed, and nothing may still be writing to it.
  await Promise.allSettled(sideBySide);
  await Promise.all(sideBySide);
  const lfsFiles = await fillInLfs(workspace, source, { commit, dir: workspace.dir, entries });
  const links = entries.filter(({ mode }) => mode === SUBMODULE_MODE).map(({ path }) => path);
  const submodules = links.length > 0 ? await fetchSubmodules(workspace, remote, { commit, trusted, signal }) : [];
  for (const [number, each] of submodules.entries()) {
    const dir = join(workspace.dir, each.path);
    const there = inFolder(workspace, each.path, `${layout.index}-${number}`);
    await git(workspace, ["read-tree", "--reset", "-u", each.commit], { ...there, signal });
    const tree = { commit: each.commit, dir, entries: await entriesAt(workspace, each.commit, "latin1") };
    await fillInLfs(workspace, { remote: each.remote, trusted: each.commit, signal }, tree);
  }
  await Promise.all([
    writeGitFolder(workspace, { ...refs, url: withoutCredentials(remote.url), excludes, lfsFiles }),
    writeFile(layout.excludes, excludes),
    writeFile(layout.head, commit),
  ]);
  await Promise.all([grantWrittenToSandbox(layout.dir, workspace.dir), grantFewToSandbox(layout.sandboxGit)]);
  return { submodules: links, hasLfs: lfsFiles.length > 0 };
}

/** Puts each LFS file's content in the place of its pointer, and gives those files. No command has run there yet. */
async function fillInLfs(
  store: GitStore,
  source: LfsSource,
  { commit, dir, entries }: { commit: string; dir: string; entries: readonly TreeEntry[] },
): Promise<TreeEntry[]> {
  const paths = entries.map(({ path }) => path);
  if (!paths.some(isAttributesFile)) return [];
  const filters = await filtersAt(store, commit, paths);
  const objects = new Map<TreeEntry, string>();
  for (const entry of entries.filter(({ path }) => filters.get(path) === LFS_FILTER)) {
    const file = pathBytes(dir, entry.path);
    const stats = await lstat(file);
    const id = stats.isFile() && stats.size < MAX_POINTER_BYTES && objectNamedBy(await readFile(file, "latin1"));
    if (id) objects.set(entry, id);
  }
  await fetchLfs(store, source, commit, [...objects.values()]);
  for (const [{ path, mode }, id] of objects) {
    // One that `.lfsconfig` excludes stays a pointer, as in a clone.
    if (!existsSync(lfsObjectPath(store, id))) continue;
    await copyFile(lfsObjectPath(store, id), pathBytes(dir, path), constants.COPYFILE_FICLONE);
    await chmod(pathBytes(dir, path), mode === "100755" ? 0o755 : 0o644);
  }
  return [...objects.keys()];
}

/** Paths (latin1) that the commit does not hold, ignored or not. A folder with no tracked file ends in a slash. */
export async function untrackedPaths(workspace: Workspace): Promise<string[]> {
  const listing = await git(workspace, ["ls-files", "-z", "--others", "--directory"], inWorktree(workspace));
  return records(listing, "latin1");
}

/** git's arguments that leave out ignored files, and what setup and the caches have put there. */
export function ignoring({ root }: Workspace): string[] {
  return [`--exclude-from=${layoutOf(root).excludes}`, "--exclude-per-directory=.gitignore"];
}

/** Ignore patterns that match exactly these paths (latin1). */
export function patternsFor(paths: string[]): Buffer {
  const escaped = paths.map((path) => path.replace(/[\\*?[ ]/g, "\\$&").replace(/[\r\n]/g, "?"));
  return Buffer.from(escaped.map((path) => `/${path}\n`).join(""), "latin1");
}
