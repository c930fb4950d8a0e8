import { join, posix } from "node:path";
import { runProgram } from "#shared/base/program.js";
import { oncePer } from "#shared/base/remember.js";
import { allOf, TOOLCHAINS } from "#shared/ecosystems/ecosystems.js";
import { isManifest } from "#shared/ecosystems/files.js";
import type { TreeEntry } from "#shared/git/files.js";
import { fromLatin1, latin1 } from "#shared/git/local.js";
import { cacheKey, type HeldEntry, holdLatest, writeLatest } from "./cache-store.js";
import { untrackedPaths } from "./checkout.js";
import { isRealFolder, isWithin, restoreAccess } from "./host-files.js";
import type { Layer } from "./layers.js";
import { copyFolders, copyPaths } from "./saved-output.js";
import { isRoot } from "./user.js";
import type { BuildCache, Workspace } from "./workspace-layout.js";

/** Build output in the worktree gets this date, so that no tool takes it for newer than a source file. */
const LONG_AGO = "2000-01-01";

export const manifestsIn = oncePer((entries: readonly TreeEntry[]) => entries.filter(({ path }) => isManifest(path)));

/** Folders in the worktree are good for one set of dependencies. The tools' own caches, in the home, go by content. */
export function buildCachesOf(
  cacheDir: string,
  configured: string[],
  family: unknown,
  machine: () => unknown,
  entries: readonly TreeEntry[],
): BuildCache[] {
  const named = configured
    .map((folder) => posix.normalize(folder).replace(/\/$/, ""))
    .filter((folder) => !/^(\/|(\.|\.\.|\.git)(\/|$))/.test(folder));
  const manifests = manifestsIn(entries);
  const cacheOf = (place: BuildCache["place"], inputs: unknown) => (folder: string) => ({
    cacheDir,
    key: cacheKey("build", [family, folder, inputs]),
    place,
    folder,
  });
  const folders = [...new Set([...named, ...usualFolders(manifests)])];
  return [
    ...folders.map(cacheOf("dir", folders.length > 0 && [manifests, machine()])),
    ...allOf(TOOLCHAINS, "buildCaches").map(cacheOf("home", null)),
  ];
}

/** Each is a layer, and the kernel takes only so many. */
const MAX_USUAL_FOLDERS = 8;

/** A project inside another of its kind builds into the outer one's folder. */
function usualFolders(manifests: TreeEntry[]): string[] {
  return TOOLCHAINS.flatMap(({ buildFolder }) => {
    if (!buildFolder) return [];
    const projects = manifests
      .filter(({ path }) => posix.basename(path) === buildFolder.beside)
      .map(({ path }) => posix.dirname(`/${fromLatin1(path)}`));
    const outermost = projects.filter((each) => !projects.some((other) => other !== each && isWithin(other, each)));
    return outermost.slice(0, MAX_USUAL_FOLDERS).map((project) => posix.join(".", project, buildFolder.name));
  });
}

/** Saves the build output for later workspaces. Call it only after checks on the watched branch. */
export async function saveBuildCache(workspace: Workspace): Promise<void> {
  const built: BuildCache[] = [];
  for (const cache of workspace.buildCaches ?? []) {
    if (!(await isRealFolder(workspace[cache.place], cache.folder))) continue;
    if (!isRoot) await restoreAccess(join(workspace[cache.place], cache.folder));
    built.push(cache);
  }
  const listing = built.some(({ place }) => place === "dir") ? await untrackedPaths(workspace) : [];
  const untracked = listing.map((path) => path.replace(/\/$/, ""));
  for (const cache of built) {
    const root = workspace[cache.place];
    const folder = latin1(cache.folder);
    const paths = cache.place === "dir" ? untrackedIn(untracked, folder) : [folder];
    if (paths.length === 0) continue;
    await writeLatest(cache, async (draft) => {
      await copyPaths(root, paths, join(draft, "tree"));
      if (cache.place === "dir")
        await runProgram("find", [join(draft, "tree"), "-exec", "touch", "-hd", LONG_AGO, "{}", "+"]);
    });
  }
}

function untrackedIn(untracked: string[], folder: string): string[] {
  return untracked.some((path) => isWithin(path, folder))
    ? [folder]
    : untracked.filter((path) => isWithin(folder, path));
}

/** A folder that setup writes into is left to setup, since the cache would bring back its output for an older commit. */
export async function buildLayers(
  caches: BuildCache[],
  setupPaths: string[],
  keep: (held: HeldEntry) => void,
  signal?: AbortSignal,
): Promise<Layer[]> {
  const written = setupPaths.map((path) => path.replace(/\/$/, ""));
  const isSetups = (folder: string) => written.some((path) => isWithin(path, folder) || isWithin(folder, path));
  const layers: Layer[] = [];
  for (const cache of caches.filter(({ place, folder }) => place === "home" || !isSetups(latin1(folder)))) {
    const held = await holdLatest(cache, signal);
    if (!held) continue;
    keep(held);
    const folder = join(held.path, "tree");
    layers.push({
      place: cache.place,
      folder,
      copyTo: (target) => copyFolders(folder, target, [cache.folder], signal),
    });
  }
  return layers;
}

/** Gives a workspace the build output of one of its copies. */
export async function carryBuildOutput(copy: Workspace, original: Workspace): Promise<void> {
  for (const { place, folder } of original.buildCaches ?? []) {
    if (!isRoot && (await isRealFolder(copy[place], folder))) await restoreAccess(join(copy[place], folder));
    await copyFolders(copy[place], original[place], [folder]);
  }
}
