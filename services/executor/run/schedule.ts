import { Wakeup } from "#shared/base/wakeup.js";
import type { PlanStep } from "#shared/domain/plan.js";
import { approvalFor, waitsForPerson } from "#shared/domain/task/execution.js";
import { readySteps } from "#shared/domain/task/steps.js";
import { pendingApprovals } from "#shared/domain/task/task.js";
import { needOf, type Share } from "../pool/capacity.js";
import { askPerson } from "../steps/ask.js";
import { refusalOf } from "../steps/refusal.js";
import { failStep, runStep, writesFiles } from "../steps/run-step.js";
import type { Run, StepEnd } from "./run.js";

/** Nothing wakes it when another task frees a slot, or when a person answers. */
const LOOK_AGAIN_MS = 200;
const IDLE_LOOK_MS = 60_000;

type Stop = Extract<StepEnd, { ended: "parked" | "interrupted" }>;

/** Runs steps until none is running and none can start, or until one stops the run. No step outlives the call. */
export async function runSteps(run: Run, share: Share): Promise<Stop | undefined> {
  const { held } = run;
  const active = new Map<PlanStep, Promise<void>>();
  const wakeup = new Wakeup();
  const crash = new AbortController();
  const signal = AbortSignal.any([held.signal, crash.signal]);
  let stop: Stop | undefined;

  function launch(step: PlanStep, work: () => Promise<StepEnd | undefined>): void {
    const done = work()
      .then((end) => {
        if (end?.ended === "parked" || end?.ended === "interrupted") stop ??= end;
      })
      .catch((error) => crash.abort(error))
      .finally(() => {
        active.delete(step);
        wakeup.wake();
      });
    active.set(step, done);
  }

  /** Says whether a step could have started, but for a thread or a slot. */
  async function startReadySteps(): Promise<boolean> {
    const lacking = new Set<string>();
    const busy = new Set([...active.keys()].map(({ id }) => id));
    for (const step of readySteps(held.task).filter(({ id }) => !busy.has(id))) {
      if (stop || signal.aborted) break;
      if (mustWait(step, [...active.keys()])) continue;
      const refusal = refusalOf(run, step);
      if (refusal) launch(step, () => failStep(run, step, { reason: refusal }).then(() => undefined));
      else if (waitsForPerson(step) && !approvalFor(held.task, step.id))
        launch(step, () => askPerson(run, step).then(() => undefined));
      else if (!lacking.has(needOf(step))) {
        const seat = await share.trySeat(needOf(step));
        const stepSignal = seat?.lost ? AbortSignal.any([signal, seat.lost]) : signal;
        if (seat) launch(step, () => runStep(run, step, stepSignal).finally(seat.release));
        else lacking.add(needOf(step));
      }
    }
    await share.dropReservedSlot();
    return lacking.size > 0;
  }

  try {
    while (!stop && !signal.aborted) {
      const lacksRoom = await startReadySteps();
      if (active.size === 0 && readySteps(held.task).length === 0) break;
      const awaitsAnswer = pendingApprovals(held.task).length > 0;
      await wakeup.wait(lacksRoom || awaitsAnswer ? LOOK_AGAIN_MS : IDLE_LOOK_MS, signal);
      if (awaitsAnswer) await held.refresh();
    }
  } catch (error) {
    crash.abort(error);
  }
  await Promise.all(active.values());
  if (held.signal.aborted) return { ended: "interrupted" };
  crash.signal.throwIfAborted();
  return stop;
}

/** Steps that read the worktree share it, and one that writes has it alone. */
function mustWait(step: PlanStep, active: PlanStep[]): boolean {
  const usesFiles = ({ action }: PlanStep) => action.type !== "plan" && action.type !== "notify";
  return usesFiles(step) && active.some(writesFiles(step) ? usesFiles : writesFiles);
}
