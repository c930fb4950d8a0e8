import { messageOf } from "#shared/base/problem.js";
import { Wakeup } from "#shared/base/wakeup.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { closeWorkspace, type Workspace } from "#shared/sandbox/workspace.js";

/** On a small machine, removing many files would slow down the work that the check's result has just set off. */
const YIELD_MS = 1000;
const MAX_WAITING = 2;

const waiting = new Map<Promise<void>, Wakeup>();

/**
 * Removes a checkout a moment later. The caller is held up only when removals would otherwise pile up on the disk.
 * What a failure or a kill leaves is swept at the next start.
 */
export async function discardCheckout({ log, signal, spawn }: ActorContext, workspace: Workspace): Promise<void> {
  const hurry = new Wakeup();
  const removal: Promise<void> = hurry
    .wait(YIELD_MS, signal)
    .then(() => closeWorkspace(workspace))
    .catch((error) => log.warn(`A checkout could not be removed: ${messageOf(error)}`))
    .finally(() => waiting.delete(removal));
  waiting.set(removal, hurry);
  spawn(() => removal);
  while (waiting.size > MAX_WAITING) {
    for (const wakeup of waiting.values()) wakeup.wake();
    await Promise.race(waiting.keys());
  }
}
