import { lstat, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { readEntry, writeEntry } from "./cache-store.js";
import { untrackedPaths } from "./checkout.js";
import { copyTree, hasRealParents, isWithin, makeFolderWithin, removeTree, restoreAccess } from "./host-files.js";
import { copyPaths } from "./saved-output.js";
import { isRoot } from "./user.js";
import type { Workspace } from "./workspace-layout.js";

export function latin1(path: string): string {
  return Buffer.from(path).toString("latin1");
}

/** Saves the repo's `cache` folders for later workspaces. Call it only after checks on the watched branch. */
export async function saveBuildCache(workspace: Workspace): Promise<void> {
  const { buildCache } = workspace;
  if (!buildCache) return;
  if (!isRoot) await restoreAccess(workspace.dir);
  const untracked = (await untrackedPaths(workspace)).map((path) => path.replace(/\/$/, ""));
  const paths: string[] = [];
  for (const folder of buildCache.folders) {
    if (!(await isRealFolder(workspace.dir, folder))) continue;
    if (untracked.some((path) => isWithin(path, latin1(folder)))) paths.push(latin1(folder));
    else paths.push(...untracked.filter((path) => isWithin(latin1(folder), path)));
  }
  if (paths.length > 0)
    await writeEntry(buildCache, (draft) => copyPaths(workspace.dir, paths, join(draft, "tree")), { replace: true });
}

/** Comes before the checkout, so that every source file is newer than what was built from another commit. */
export async function restoreBuildCache({ buildCache, dir }: Workspace, signal?: AbortSignal): Promise<void> {
  if (!buildCache) return;
  const copy = async (entry: string) => {
    const saved = join(entry, "tree");
    for (const folder of buildCache.folders) {
      if (!(await isRealFolder(saved, folder)) || !(await makeFolderWithin(dir, dirname(folder)))) continue;
      await removeTree(join(dir, folder));
      await copyTree(join(saved, folder), join(dir, folder), signal);
    }
  };
  await readEntry(buildCache, copy, signal);
}

async function isRealFolder(root: string, path: string): Promise<boolean> {
  const stats = await lstat(join(root, path)).catch(() => undefined);
  return stats?.isDirectory() === true && hasRealParents(await realpath(root), latin1(path));
}
