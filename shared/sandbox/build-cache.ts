import { join } from "node:path";
import { latin1 } from "#shared/git/local.js";
import { readEntry, writeEntry } from "./cache-store.js";
import { untrackedPaths } from "./checkout.js";
import { isRealFolder, isWithin, restoreAccess } from "./host-files.js";
import { copyFolders, copyPaths } from "./saved-output.js";
import { isRoot } from "./user.js";
import type { Workspace } from "./workspace-layout.js";

/** Saves the build output for later workspaces. Call it only after checks on the watched branch. */
export async function saveBuildCache(workspace: Workspace): Promise<void> {
  for (const cache of workspace.buildCaches ?? []) {
    const root = workspace[cache.place];
    const folders: string[] = [];
    for (const folder of cache.folders) if (await isRealFolder(root, folder)) folders.push(latin1(folder));
    if (folders.length === 0) continue;
    if (!isRoot) await restoreAccess(root);
    const paths = cache.place === "dir" ? await untrackedIn(workspace, folders) : folders;
    if (paths.length > 0)
      await writeEntry(cache, (draft) => copyPaths(root, paths, join(draft, "tree")), { replace: true });
  }
}

async function untrackedIn(workspace: Workspace, folders: string[]): Promise<string[]> {
  const untracked = (await untrackedPaths(workspace)).map((path) => path.replace(/\/$/, ""));
  return folders.flatMap((folder) =>
    untracked.some((path) => isWithin(path, folder)) ? folder : untracked.filter((path) => isWithin(folder, path)),
  );
}

/**
 * Comes before the checkout, so that every source file is newer than what was built from another commit. A folder that
 * setup writes into is left to setup, since the cache would bring back its output for an older commit.
 */
export async function restoreBuildCache(
  workspace: Workspace,
  setupPaths: string[],
  signal?: AbortSignal,
): Promise<void> {
  const written = setupPaths.map((path) => path.replace(/\/$/, ""));
  const isSetups = (folder: string) =>
    written.some((path) => isWithin(path, latin1(folder)) || isWithin(latin1(folder), path));
  for (const cache of workspace.buildCaches ?? []) {
    const folders = cache.folders.filter((folder) => cache.place === "home" || !isSetups(folder));
    const copy = (entry: string) => copyFolders(join(entry, "tree"), workspace[cache.place], folders, signal);
    await readEntry(cache, copy, signal);
  }
}

/** Gives a workspace the build output of one of its copies. */
export async function carryBuildOutput(copy: Workspace, original: Workspace): Promise<void> {
  if (!isRoot) await restoreAccess(copy.root);
  for (const { place, folders } of original.buildCaches ?? []) await copyFolders(copy[place], original[place], folders);
}
