import { named } from "#shared/config/lookup.js";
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
  const urlOf = (repo: string) => named(context.config.repos, repo)?.url ?? "";
  const isOwn = (stage: Stage | null): stage is Own => stage !== null && stage in stages;

  async function work(held: HeldTask): Promise<void> {
    const { stage, repo } = held.task;
    if (isOwn(stage)) await stages[stage](await openClaimed(context, held, slots.asideFor(urlOf(repo))));
  }

  workOnTasks(context, {
    stages: stageSchema.options.filter(isOwn),
    admits: (entry, queue) => !slots.waitsFor(urlOf(entry.repo)) && heldBackBy(entry, queue, restraints) === undefined,
    wakeup: slots.wakeups.tasks,
    findSlot: async (entry) => slots.take("tasks", urlOf(entry.repo)),
    work,
  });
}
