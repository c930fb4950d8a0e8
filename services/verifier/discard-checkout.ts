import { messageOf } from "../../shared/domain/problem.js";
import { closeWorkspace, type Workspace } from "../../shared/sandbox/workspace.js";
import type { ActorContext } from "../../shared/service/service-actor.js";

let removals = Promise.resolve();

/**
 * Removes a checkout while its result goes on its way. The caller waits only for earlier removals, so they cannot
 * pile up on the disk. What a failure or a kill leaves is swept at the next start.
 */
export function discardCheckout({ log, spawn }: ActorContext, workspace: Workspace): Promise<void> {
  const earlier = removals;
  removals = earlier
    .then(() => closeWorkspace(workspace))
    .catch((error) => log.warn(`A checkout could not be removed: ${messageOf(error)}`));
  spawn(() => removals);
  return earlier;
}
