import { countDeadLetters } from "#shared/bus/dead-letters.js";
import { isClaimable } from "#shared/domain/task/lifecycle.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { hasEnded, stageSchema, TASK_STATES } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";

export async function reportGauges(context: ActorContext, queue: QueueEntry[]): Promise<void> {
  setGauges(context, queue, await countDeadLetters(context.bus));
}

/** Only the leading copy reports, so that a sum over all copies is right. */
export function clearGauges(context: ActorContext): void {
  setGauges(context, [], 0);
}

function setGauges({ metrics, clock }: ActorContext, queue: QueueEntry[], deadLetters: number): void {
  metrics.set("nightkeep_dead_letters", {}, deadLetters);
  for (const state of TASK_STATES.filter((each) => !hasEnded(each))) {
    metrics.set("nightkeep_tasks", { state }, queue.filter((entry) => entry.state === state).length);
  }
  for (const stage of stageSchema.options) {
    const ready = queue.filter((entry) => entry.stage === stage && isClaimable(entry));
    const oldestMs = ready.reduce((oldest, { ready_at }) => Math.min(oldest, Date.parse(ready_at)), clock.now());
    metrics.set("nightkeep_queue_depth", { queue: stage }, ready.length);
    metrics.set(
      "nightkeep_queue_age_seconds",
      { queue: stage },
      Math.max(0, Math.round((clock.now() - oldestMs) / 1000)),
    );
  }
}
