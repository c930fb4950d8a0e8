import { isProblem } from "#shared/base/problem.js";
import { heldBackBy } from "#shared/domain/task/hold-back.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { type TaskSlot, workOnTasks } from "#shared/runtime/work-on-tasks.js";
import type { HeldTask } from "#shared/store/held-task.js";
import { CheckSlots } from "../check-slots.js";
import { takeBaseline } from "./baseline.js";
import { openCase } from "./case.js";
import { publish } from "./publish.js";
import { Setback } from "./remote-faults.js";
import { verify } from "./verify.js";
import { withdraw } from "./withdraw.js";

const MAX_PUSHES_AT_ONCE = 4;

/** Works on the verifier's four stages. Pushing runs no check, so it does not wait behind one. */
export function startStages(context: ActorContext, checking: CheckSlots): void {
  const { mode, limits } = context.config;
  // A pause holds back none of these stages.
  const restraints = { mode, paused: false, maxOpenOffers: limits.maxOpenOffers };
  const admits = (entry: QueueEntry, queue: QueueEntry[]) => heldBackBy(entry, queue, restraints) === undefined;
  const worker = (slots: CheckSlots) => ({
    admits,
    wakeup: slots.wakeups.tasks,
    findSlot: async () => slots.take("tasks"),
    work: (held: HeldTask, slot: TaskSlot) => workOn(context, held, slot),
  });
  workOnTasks(context, { stages: ["baseline", "verify"], ...worker(checking) });
  workOnTasks(context, { stages: ["publish", "withdraw"], ...worker(new CheckSlots(MAX_PUSHES_AT_ONCE)) });
}

async function workOn(context: ActorContext, held: HeldTask, slot: TaskSlot): Promise<void> {
  const taken = await openCase(context, held);
  const { stage } = held.task;
  try {
    if (stage === "baseline") await takeBaseline(taken);
    else if (stage === "withdraw") await withdraw(taken);
    else if (stage === "publish") await publish(taken);
    else {
      await verify(taken);
      slot.release();
      if (held.isHeld && context.config.mode === "work") await publish(taken);
    }
  } catch (error) {
    if (held.signal.aborted) throw error;
    if (error instanceof Setback) await taken.apply({ type: "postpone", reason: error.message });
    else if (isProblem(error)) await taken.apply({ type: "fail", reason: error.message });
    else throw error;
  }
}
