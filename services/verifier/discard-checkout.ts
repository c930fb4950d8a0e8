import { Bell } from "#shared/domain/bell.js";
import { messageOf } from "#shared/domain/problem.js";
import { closeWorkspace, type Workspace } from "#shared/sandbox/workspace.js";
import type { ActorContext } from "#shared/service/service-actor.js";

/** On a small machine, removing many files would slow down the work that the check's result has just set off. */
const YIELD_MS = 1000;
const MAX_WAITING = 2;

const waiting = new Map<Promise<void>, Bell>();

/**
 * Removes a checkout a moment later. The caller is held up only when removals would otherwise pile up on the disk.
 * What a failure or a kill leaves is swept at the next start.
 */
export async function discardCheckout({ log, signal, spawn }: ActorContext, workspace: Workspace): Promise<void> {
  const hurry = new Bell();
  const removal: Promise<void> = hurry
    .wait(YIELD_MS, signal)
    .then(() => closeWorkspace(workspace))
    .catch((error) => log.warn(`A checkout could not be removed: ${messageOf(error)}`))
    .finally(() => waiting.delete(removal));
  waiting.set(removal, hurry);
  spawn(() => removal);
  while (waiting.size > MAX_WAITING) {
    for (const bell of waiting.values()) bell.ring();
    await Promise.race(waiting.keys());
  }
}
