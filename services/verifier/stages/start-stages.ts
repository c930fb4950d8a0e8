import { isProblem, Setback } from "#shared/base/problem.js";
import { heldBackBy } from "#shared/domain/task/queue-entry.js";
import { type Stage, type StageOf, stageSchema } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { workOnTasks } from "#shared/runtime/work-on-tasks.js";
import type { HeldTask } from "#shared/store/held-task.js";
import type { CheckSlots } from "../check-slots.js";
import { type ClaimedTask, openClaimed } from "./claimed-task.js";

export type JudgeStage = "baseline" | "verify";
/** All the others, so that a new stage of the verifier's does not compile until an actor takes it. */
export type PublisherStage = Exclude<StageOf<"verifier">, JudgeStage>;

/** Works on each task that reaches one of these stages. */
export function startStages<Own extends Stage>(
  context: ActorContext,
  slots: CheckSlots,
  stages: Record<Own, (claimed: ClaimedTask) => Promise<void>>,
): void {
  const { mode, limits } = context.config;
  // A pause holds back none of these stages.
  const restraints = { mode, paused: false, maxOpenOffers: limits.maxOpenOffers };
  const isOwn = (stage: Stage | null): stage is Own => stage !== null && stage in stages;

  async function work(held: HeldTask): Promise<void> {
    const claimed = await openClaimed(context, held);
    const { stage } = held.task;
    try {
      if (isOwn(stage)) await stages[stage](claimed);
    } catch (error) {
      if (held.signal.aborted) throw error;
      if (error instanceof Setback) await claimed.apply({ type: "postpone", reason: error.message });
      else if (isProblem(error)) await claimed.apply({ type: "fail", reason: error.message });
      else throw error;
    }
  }

  workOnTasks(context, {
    stages: stageSchema.options.filter(isOwn),
    admits: (entry, queue) => heldBackBy(entry, queue, restraints) === undefined,
    wakeup: slots.wakeups.tasks,
    findSlot: async () => slots.take("tasks"),
    work,
  });
}
