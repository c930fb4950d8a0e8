import { isDiskFull } from "#shared/base/disk.js";
import { isProblem, Setback } from "#shared/base/problem.js";
import type { Work } from "#shared/domain/task/task.js";
import { type Forge, isForgeProblem } from "#shared/forge/forge.js";
import { openForge } from "#shared/forge/forges.js";
import { importBundle } from "#shared/git/bundle.js";
import { hasCommit } from "#shared/git/mirror.js";
import type { Head } from "#shared/git/remote.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import { clearRepoTrouble, raiseRepoTrouble } from "../repo-troubles.js";
import type { ClaimedTask } from "./claimed-task.js";

/** With the growing pause, about a minute. */
const MAX_FORGE_SETBACKS = 6;

/** Turns a Problem of `work` into a Setback, of which the owner is told once. */
export async function onRemote<T>(
  { context, held }: ClaimedTask,
  fault: "reach" | "ready" | "push" | "sign",
  work: () => Promise<T>,
): Promise<T> {
  try {
    const result = await work();
    if (fault === "push" || fault === "ready") await clearRepoTrouble(context, held.task.repo, fault);
    return result;
  } catch (error) {
    if (held.signal.aborted || !isProblem(error) || isDiskFull(context.dataDir)) throw error;
    await raiseRepoTrouble(context, held.task.repo, fault, error.message);
    throw new Setback(error.message);
  }
}

/**
 * Gives undefined where the repo has no forge, or its fault lasts: the branch is what counts, so the task goes on
 * without it and the owner is told. A short outage is a Setback.
 */
export async function onForge<T>(
  { context, held, repo, aside, note }: ClaimedTask,
  work: (forge: Forge) => Promise<T>,
): Promise<T | undefined> {
  const { forge, name } = repo;
  if (!forge) return undefined;
  try {
    const result = await aside(async () => work(await openForge(forge, held.signal)));
    await clearRepoTrouble(context, name, "pulls");
    return result;
  } catch (error) {
    if (held.signal.aborted || !isProblem(error)) throw error;
    if (isForgeProblem(error, "outage") && held.task.setbacks < MAX_FORGE_SETBACKS) throw new Setback(error.message);
    if (!isForgeProblem(error, "rate_limit")) await raiseRepoTrouble(context, name, "pulls", error.message);
    await note(error.message);
    return undefined;
  }
}

export function fetchHead(claimed: ClaimedTask): Promise<Head | null> {
  return onRemote(claimed, "reach", () => claimed.mirror.fetch(claimed.held.signal));
}

/** Brings the base and work on top of it into the mirror. A base that a reachable remote has lost is a Problem. */
export async function bringIn(claimed: ClaimedTask, base: string, work: Work | null): Promise<string> {
  const { mirror } = claimed;
  if (work && (await hasCommit(mirror, work.commit))) return work.commit;
  if (!(await hasCommit(mirror, base))) await fetchHead(claimed);
  await mirror.ensure(base, claimed.held.signal);
  return work ? importBundle(mirror, await loadArtifact(claimed.context.bus, work.bundle)) : base;
}
