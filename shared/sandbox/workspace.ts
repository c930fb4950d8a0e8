import { existsSync, mkdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, posix } from "node:path";
import { isProblem, messageOf, Problem } from "#shared/base/problem.js";
import type { RepoConfig, SandboxConfig } from "#shared/config/config.js";
import { entriesAt } from "#shared/git/files.js";
import type { Mirror } from "#shared/git/mirror.js";
import { withoutCredentials } from "#shared/git/remote.js";
import { fetchSubmodules } from "#shared/git/submodules.js";
import { latin1, restoreBuildCache } from "./build-cache.js";
import { cacheKey } from "./cache-store.js";
import { checkOut, patternsFor } from "./checkout.js";
import { confinementFor, machineKey } from "./confinement.js";
import { copyTree, removeOrphans, removeTree, restoreAccess } from "./host-files.js";
import { NETWORK_FAULT, NO_NETWORK } from "./result.js";
import { restoreSetup, setupKey } from "./setup.js";
import { isRoot } from "./user.js";
import { makeFolders, makeOwnedFolder, workspacesFolder } from "./workspace-folders.js";
import { type Confinement, layoutOf, type Workspace } from "./workspace-layout.js";

export { saveBuildCache } from "./build-cache.js";
export { snapshot } from "./snapshot.js";
export type { Workspace } from "./workspace-layout.js";

export interface WorkspaceRequest {
  dataDir: string;
  cacheDir: string;
  mirror: Mirror;
  repo: Pick<RepoConfig, "setup" | "cache" | "env" | "timeoutMs">;
  sandbox: Pick<SandboxConfig, "mounts" | "memoryBytes" | "passEnv">;
  commit: string;
  /** Setup runs on this commit with the host's network: one of the watched branch, or one that a person approved. */
  setupCommit: string;
  /** Hidden even if a mounted folder holds them, as NIGHTKEEP_CONFIG always is. */
  privatePaths?: string[] | undefined;
  /** Told in one line, before setup runs. A cached setup does not run. */
  onSetup?: ((detail: string) => Promise<unknown>) | undefined;
  signal?: AbortSignal | undefined;
}

/** `isOutage` says that the network failed, so that a later try may do. */
export type OpenedWorkspace = { ok: true; workspace: Workspace } | { ok: false; reason: string; isOutage?: boolean };

/**
 * Checks out `commit` over a private copy of what setup wrote and of the build cache. A failed setup, an unreachable
 * commit and an abort are results, and leave nothing behind.
 */
export async function openWorkspace(request: WorkspaceRequest): Promise<OpenedWorkspace> {
  try {
    return { ok: true, workspace: await open(request) };
  } catch (error) {
    if (request.signal?.aborted) return { ok: false, reason: "Preparing the worktree was cancelled." };
    const reason = isProblem(error) ? error.message : `The worktree could not be prepared: ${messageOf(error)}`;
    return { ok: false, reason, isOutage: NO_NETWORK.test(reason) || NETWORK_FAULT.test(reason) };
  }
}

/** What a repo's commands see of this machine. */
export function confinementOf(
  request: Pick<WorkspaceRequest, "dataDir" | "cacheDir" | "privatePaths" | "repo" | "sandbox">,
) {
  const { dataDir, cacheDir, repo, sandbox } = request;
  mkdirSync(cacheDir, { recursive: true, mode: 0o700 });
  const { mounts, memoryBytes, passEnv } = sandbox;
  const privatePaths = [dataDir, cacheDir, ...(request.privatePaths ?? [])];
  return confinementFor({ mounts, memoryBytes, passEnv, env: repo.env, privatePaths });
}

async function open(request: WorkspaceRequest): Promise<Workspace> {
  const { cacheDir, mirror, repo, sandbox, commit, setupCommit, signal } = request;
  const missing = sandbox.mounts.find((path) => !existsSync(path));
  if (missing) throw new Problem(`The path ${missing} does not exist on this machine.`, "Correct `sandbox.mounts`.");
  for (const each of new Set([setupCommit, commit])) await mirror.ensure(each, signal);
  const confinement = confinementOf(request);
  const url = withoutCredentials(mirror.remote.url);
  const setup = repo.setup && {
    cacheDir,
    key: setupKey(url, repo.setup, await entriesAt(mirror, setupCommit), confinement),
    command: repo.setup,
    timeoutMs: repo.timeoutMs,
    onStart: () => request.onSetup?.(`Setup at ${setupCommit.slice(0, 12)}, with the network: ${repo.setup}`),
    checkOutTrusted: () => assemble({ ...request, commit: setupCommit }, confinement, async () => Buffer.alloc(0)),
  };
  const folders = repo.cache
    .map((folder) => posix.normalize(folder).replace(/\/$/, ""))
    .filter((folder) => !/^(\/|(\.|\.\.|\.git)(\/|$))/.test(folder));
  const key = cacheKey("build", [url, folders, setup ? setup.key : machineKey(confinement)]);
  const buildCache = folders.length > 0 ? { cacheDir, key, folders } : undefined;

  const workspace = await assemble(request, confinement, async (empty) => {
    const fromSetup = setup ? await restoreSetup(empty, setup, signal) : Buffer.alloc(0);
    await restoreBuildCache({ ...empty, buildCache }, signal);
    return Buffer.concat([fromSetup, patternsFor(folders.map(latin1))]);
  });
  return { ...workspace, buildCache };
}

/** `prefill` puts cached files in the empty workspace, and returns their ignore patterns. */
async function assemble(
  { dataDir, mirror, commit, setupCommit, signal }: WorkspaceRequest,
  confinement: Confinement,
  prefill: (empty: Workspace) => Promise<Buffer>,
): Promise<Workspace> {
  const workspace = { ...(await makeFolders(dataDir)), gitDir: mirror.gitDir, commit, submodules: [], confinement };
  try {
    const submodules = await checkOut(workspace, {
      excludes: await prefill(workspace),
      fetchSubmodules: () => fetchSubmodules(mirror, mirror.remote, { commit, trusted: setupCommit, signal }),
      signal,
    });
    return { ...workspace, submodules };
  } catch (error) {
    await closeWorkspace(workspace);
    throw error;
  }
}

/** A private copy of the worktree and home as they are now. No command may be running in the original. */
export async function copyWorkspace(workspace: Workspace): Promise<Workspace> {
  const root = await makeOwnedFolder(dirname(workspace.root));
  try {
    if (!isRoot) await restoreAccess(workspace.root);
    await copyTree(workspace.root, root);
    await rm(layoutOf(root).refreshed, { force: true });
  } catch (error) {
    await removeTree(root);
    throw error;
  }
  const { dir, home } = layoutOf(root);
  return { ...workspace, root, dir, home };
}

export function closeWorkspace(workspace: Workspace): Promise<void> {
  return removeTree(workspace.root);
}

/** Removes the workspaces of threads and processes that have died. Those of living ones stay. */
export function sweepWorkspaces(dataDir: string): Promise<void> {
  return removeOrphans(workspacesFolder(dataDir));
}
