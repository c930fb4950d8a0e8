import { existsSync } from "node:fs";
import { DISK_FULL, DISK_REMEDY, saysDiskIsFull } from "#shared/base/disk.js";
import { isProblem, messageOf, Problem } from "#shared/base/problem.js";
import type { RepoConfig, SandboxConfig } from "#shared/config/config.js";
import { isAttributesFile } from "#shared/git/attributes.js";
import { entriesAt } from "#shared/git/files.js";
import type { Mirror } from "#shared/git/mirror.js";
import { withoutCredentials } from "#shared/git/remote.js";
import { assemble } from "./assemble.js";
import { buildCachesOf } from "./build-cache.js";
import { cacheKey } from "./cache-store.js";
import { noteGivenFiles } from "./given-files.js";
import { removeOrphans } from "./host-files.js";
import { whyNoOverlays } from "./overlay.js";
import { NETWORK_FAULT, NO_NETWORK } from "./result.js";
import { CandidateSetupProblem, type Setup, setUp } from "./setup.js";
import { SetupFailure } from "./setup-failure.js";
import { type Setting, Surroundings } from "./surroundings.js";
import { sandboxUid } from "./user.js";
import { trashFolder, workspacesFolder } from "./workspace-folders.js";
import type { Workspace } from "./workspace-layout.js";

export { closeWorkspace, copyWorkspace } from "./assemble.js";
export { saveBuildCache } from "./build-cache.js";
export { untilRemoved } from "./removals.js";
export { snapshot } from "./snapshot.js";
export type { Workspace } from "./workspace-layout.js";

export interface WorkspaceRequest extends Setting {
  mirror: Mirror;
  repo: Pick<RepoConfig, "setup" | "cache" | "env" | "timeoutMs" | "services" | "setupHosts">;
  sandbox: Pick<SandboxConfig, "mounts" | "memoryBytes" | "passEnv" | "overlays">;
  commit: string;
  /** Setup runs on this commit with the host's network: one of the watched branch, or one that a person approved. */
  setupCommit: string;
  /** `setupCommit` is a candidate that a person approved. */
  isApproved?: boolean | undefined;
  /** It is for checks, so setup runs again if its output may be stale for `commit`. Otherwise it is for editing. */
  isJudged?: boolean | undefined;
  /** Those of the job's other workspaces. */
  surroundings?: Surroundings | undefined;
  /** Told in one line, before setup runs. A cached setup does not run. */
  onSetup?: ((detail: string) => Promise<unknown>) | undefined;
  signal?: AbortSignal | undefined;
}

/** `isOutage` says that the network failed, so that a later try may do. `candidate` says what is wrong with `commit`. */
export type OpenedWorkspace =
  | { ok: true; workspace: Workspace }
  | { ok: false; reason: string; isOutage?: boolean; candidate?: "breaks_setup" | "needs_network" };

/**
 * Checks out `commit` over a private view of what setup wrote and of the build cache. A failed setup, an unreachable
 * commit and an abort are results, and leave nothing behind.
 */
export async function openWorkspace(request: WorkspaceRequest): Promise<OpenedWorkspace> {
  try {
    return { ok: true, workspace: await open(request) };
  } catch (error) {
    if (request.signal?.aborted) return { ok: false, reason: "Preparing the worktree was cancelled." };
    if (saysDiskIsFull(error)) return { ok: false, reason: `${DISK_FULL} ${DISK_REMEDY}`, isOutage: true };
    const reason = isProblem(error) ? error.message : `The worktree could not be prepared: ${messageOf(error)}`;
    if (error instanceof CandidateSetupProblem)
      return { ok: false, reason, candidate: error.needsNetwork ? "needs_network" : "breaks_setup" };
    if (error instanceof SetupFailure) return { ok: false, reason, isOutage: error.isOutage };
    return { ok: false, reason, isOutage: NO_NETWORK.test(reason) || NETWORK_FAULT.test(reason) };
  }
}

async function open(request: WorkspaceRequest): Promise<Workspace> {
  const { dataDir, cacheDir, mirror, repo, sandbox, commit, setupCommit, isJudged = false, signal } = request;
  const missing = sandbox.mounts.find((path) => !existsSync(path));
  if (missing) throw new Problem(`The path ${missing} does not exist on this machine.`, "Correct `sandbox.mounts`.");
  for (const each of new Set([setupCommit, commit])) await mirror.ensure(each, signal);
  const surroundings = request.surroundings ?? new Surroundings(request);
  const { confinement } = surroundings;
  const [refs, trustedEntries] = await Promise.all([
    surroundings.refsAt(setupCommit),
    entriesAt(mirror, setupCommit, "latin1"),
  ]);
  const family = [withoutCredentials(mirror.remote.url), repo.setup, sandboxUid];
  const hasOverlays = sandbox.overlays && !(await whyNoOverlays(dataDir));
  // Many repos need none.
  const machine = () => surroundings.machine;
  const buildCaches = buildCachesOf(cacheDir, repo.cache, family, machine, trustedEntries);
  const site = {
    dataDir,
    cacheDir,
    mirror,
    trustedCommit: setupCommit,
    refs,
    confinement,
    buildCaches,
    hasOverlays,
    signal,
  };

  const trusted = { commit: setupCommit, entries: trustedEntries, refs };
  const entries = commit === setupCommit ? trustedEntries : await entriesAt(mirror, commit, "latin1");
  const setup: Setup | undefined = !repo.setup
    ? undefined
    : {
        command: repo.setup,
        timeoutMs: repo.timeoutMs,
        hosts: repo.setupHosts,
        family: { cacheDir, key: cacheKey("setup", [family, machine(), repo.setupHosts]) },
        trusted,
        isApproved: request.isApproved === true,
        site,
        onStart: (each, hasNetwork) =>
          request.onSetup?.(
            `Setup at ${each.slice(0, 12)}, ${hasNetwork ? "with the network" : "offline"}: ${repo.setup}`,
          ),
      };
  const workspace = await (setup
    ? setUp(setup, { commit, entries, refs }, isJudged)
    : assemble(site, { commit, entries }));
  if (!isJudged && (workspace.isEditedBySetup || entries.some(({ path }) => isAttributesFile(path))))
    await noteGivenFiles(workspace);
  return workspace;
}

/** Removes the workspaces of threads and processes that have died. Those of living ones stay. */
export async function sweepWorkspaces(dataDir: string): Promise<void> {
  await Promise.all([workspacesFolder(dataDir), trashFolder(dataDir)].map(removeOrphans));
}
