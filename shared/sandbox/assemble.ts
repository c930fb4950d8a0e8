// Puts a workspace together: saved folders first, and the commit's files over them.
import { closeSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { TreeEntry } from "#shared/git/files.js";
import { latin1 } from "#shared/git/local.js";
import type { CloneRefs, Mirror } from "#shared/git/mirror.js";
import { withoutCredentials } from "#shared/git/remote.js";
import { buildLayers } from "./build-cache.js";
import { cacheKey, type HeldEntry, holdEntry } from "./cache-store.js";
import { checkOut, patternsFor } from "./checkout.js";
import { copyTree, removeTree, restoreAccess } from "./host-files.js";
import { copyIn, type Layer, layOver, withOverlay } from "./layers.js";
import { unmountOverlay } from "./overlay.js";
import { removeMeanwhile } from "./removals.js";
import { outputLayers, packageLayer, restoreEdits, type SavedSetup } from "./saved-setup.js";
import { attributesOf, commitOf, holdTreeNear, treeIn } from "./saved-tree.js";
import { isRoot, sandboxUid } from "./user.js";
import { makeFolders, makeOwnedFolder, trashFolder } from "./workspace-folders.js";
import { type BuildCache, type Confinement, layoutOf, type Workspace } from "./workspace-layout.js";

/** What all workspaces of one request share. */
export interface Site {
  dataDir: string;
  cacheDir: string;
  mirror: Mirror;
  /** Whose addresses of submodules and LFS count. */
  trustedCommit: string;
  refs: CloneRefs;
  confinement: Confinement;
  buildCaches: BuildCache[];
  hasOverlays: boolean;
  signal?: AbortSignal | undefined;
}

export interface Start {
  commit: string;
  entries: readonly TreeEntry[];
  /** A saved run of setup, and whether to take all that it left or only what it downloaded. */
  setup?: { saved: SavedSetup; takes: "output" | "packages" } | undefined;
  /** For setup with the network: real files, whose access times tell what it read, and no build cache. */
  isBare?: boolean;
}

/** The saved run of setup was evicted after it had been found. */
export class SetupEvicted extends Error {}

export async function assemble(site: Site, start: Start): Promise<Workspace> {
  const { mirror, confinement, signal } = site;
  const { commit, entries, setup, isBare } = start;
  const buildCaches = isBare ? [] : site.buildCaches;
  const isLaidOver = site.hasOverlays && !isBare;
  const locks: number[] = [];
  const keep = <Held extends HeldEntry | undefined>(held: Held): Held => {
    if (held) locks.push(held.descriptor);
    return held;
  };
  const folders = await makeFolders(
    site.dataDir,
    confinement.services?.map(({ name }) => name),
  );
  let workspace: Workspace = {
    ...folders,
    gitDir: mirror.gitDir,
    commit,
    submodules: [],
    confinement,
    cacheDir: site.cacheDir,
    buildCaches,
    locks,
  };
  try {
    const entry = setup && keep(await holdEntry(setup.saved, signal))?.path;
    if (setup && !entry) throw new SetupEvicted();
    const hasOutput = entry !== undefined && setup?.takes === "output";
    const layers: Layer[] = [];
    let tree = hasOutput ? entry : undefined;
    let exactly = hasOutput && setup.saved.isExact ? setup.saved.commit : undefined;
    if (isLaidOver && !tree) {
      const key = cacheKey("tree", [withoutCredentials(mirror.remote.url), attributesOf(entries), sandboxUid]);
      tree = keep(await holdTreeNear(mirror, { cacheDir: site.cacheDir, key }, commit, signal)).path;
      exactly = await commitOf(tree);
      layers.push({ place: "dir", folder: treeIn(tree).dir });
    }
    if (hasOutput) layers.push(...outputLayers(entry, setup.saved, signal));
    if (entry) layers.push(packageLayer(entry, signal));
    const ofSetup = isBare ? [] : (setup?.saved.written ?? []);
    const cached = await buildLayers(buildCaches, ofSetup, keep, signal);
    layers.push(...cached);
    // A build cache may hide a file that another commit did not track.
    if (cached.some(({ place }) => place === "dir")) exactly = undefined;
    workspace = await (isLaidOver ? layOver : copyIn)(workspace, layers);

    const built = buildCaches.flatMap(({ place, folder }) => (place === "dir" ? latin1(folder) : []));
    const isAlike = !hasOutput || setup.saved.attributes === attributesOf(entries);
    const written = await checkOut(workspace, {
      entries,
      over: isLaidOver && tree ? { index: treeIn(tree).index, isAlike, exactly } : undefined,
      excludes: patternsFor([...ofSetup, ...built]),
      refs: site.refs,
      remote: mirror.remote,
      trusted: site.trustedCommit,
      signal,
    });
    if (hasOutput) await restoreEdits(entry, workspace, setup.saved, entries);
    if (!isLaidOver) unlock(workspace);
    return { ...workspace, ...written };
  } catch (error) {
    await closeWorkspace(workspace);
    throw error;
  }
}

/**
 * A private copy of the worktree and home as they are now. No command may be running in the original, which must be
 * closed last.
 */
export async function copyWorkspace(workspace: Workspace): Promise<Workspace> {
  const root = await makeOwnedFolder(dirname(workspace.root));
  const { dir, home, refreshed, mounts } = layoutOf(root);
  const copy = { ...workspace, root, dir, home, locks: [], overlay: undefined };
  try {
    if (!isRoot) await restoreAccess(workspace.root);
    await copyTree(workspace.root, root);
    await Promise.all([refreshed, mounts].map((path) => rm(path, { recursive: true, force: true })));
    return workspace.overlay ? await withOverlay(copy, workspace.overlay.layers) : copy;
  } catch (error) {
    await closeWorkspace(copy);
    throw error;
  }
}

function unlock({ locks = [] }: Workspace): void {
  for (const descriptor of locks.splice(0)) closeSync(descriptor);
}

/** In the thread that opened it. The files are removed behind the caller's back, or else by the next sweep. */
export async function closeWorkspace(workspace: Workspace): Promise<void> {
  const { root, overlay } = workspace;
  if (overlay) await unmountOverlay(overlay);
  unlock(workspace);
  const trash = trashFolder(dirname(dirname(root)));
  try {
    await mkdir(trash, { recursive: true, mode: 0o700 });
    await rename(root, join(trash, basename(root)));
  } catch {
    // On a full disk, even a new name may find no room.
    return removeTree(root);
  }
  removeMeanwhile(removeTree(join(trash, basename(root))));
}
