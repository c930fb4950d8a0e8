import { saysDiskIsFull } from "#shared/base/disk.js";
import { ifProblem, isProblem, orProblem, Setback } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { clip } from "#shared/base/text.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { checkAction } from "#shared/config/check-plan.js";
import { needsApproval, type PlanStep, tierOf } from "#shared/domain/plan.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import { approvalFor, needsPerson } from "#shared/domain/task/stages.js";
import { readySteps } from "#shared/domain/task/steps.js";
import { pendingApprovals } from "#shared/domain/task/task.js";
import { untilRoom } from "#shared/runtime/disk-room.js";
import { handlerOf, usesFiles, writesFiles } from "./actions.js";
import { needOf, type TaskCapacity } from "./capacity.js";
import { keepOutput, type Run, type StepEnd } from "./run.js";

/** Nothing wakes it when another task frees a slot, or when a person answers. */
const LOOK_AGAIN_MS = 200;
const IDLE_LOOK_MS = 60_000;
const MAX_QUESTION_CHARS = 1500;
const HAND_BACK: HolderEvent = { type: "release" };

/**
 * Runs steps until none is running and none can start. If one stops the run first, it gives the event that puts the
 * task down. No step outlives the call.
 */
export async function runSteps(run: Run, capacity: TaskCapacity): Promise<HolderEvent | undefined> {
  const { held } = run;
  const active = new Map<PlanStep, Promise<unknown>>();
  const wakeup = new Wakeup();
  const crash = new AbortController();
  const signal = AbortSignal.any([held.signal, crash.signal]);
  let stop: HolderEvent | undefined;

  function launch(step: PlanStep, work: Promise<unknown>): void {
    const done = work
      .catch((error) => crash.abort(error))
      .finally(() => {
        active.delete(step);
        wakeup.wake();
      });
    active.set(step, done);
  }

  function stopAfter(end: StepEnd): void {
    if (end.ended === "parked") stop ??= end.parking;
    if (end.ended === "interrupted") stop ??= HAND_BACK;
  }

  /** Says whether a step could have started, but for a thread or a slot. */
  async function startReadySteps(): Promise<boolean> {
    const lacking = new Set<string>();
    const busy = new Set([...active.keys()].map(({ id }) => id));
    for (const step of readySteps(held.task).filter(({ id }) => !busy.has(id))) {
      if (stop || signal.aborted) break;
      if (mustWait(step, [...active.keys()])) continue;
      const refusal = refusalOf(run, step);
      if (refusal) launch(step, failStep(run, step, { reason: refusal }));
      else if (needsPerson(step) && !approvalFor(held.task, step.id)) launch(step, askPerson(run, step));
      else if (!lacking.has(needOf(step))) {
        // A checkout may have to fetch, and what is only reserved can be given up meanwhile.
        if (needOf(step) !== "nothing" && (await capacity.reserve(needOf(step)))) await run.worktree.open();
        if (stop || signal.aborted) break;
        const granted = await capacity.tryStep(needOf(step));
        const stepSignal = granted?.lost ? AbortSignal.any([signal, granted.lost]) : signal;
        if (granted) launch(step, runStep(run, step, stepSignal).finally(granted.release).then(stopAfter));
        else lacking.add(needOf(step));
      }
    }
    await capacity.dropReservedSlot();
    return lacking.size > 0;
  }

  let awaitsAnswer = false;
  await repeat({ signal, wakeup }, async () => {
    if (awaitsAnswer) await held.refresh();
    if (stop || signal.aborted) return "stop";
    const lacksRoom = await startReadySteps();
    if (active.size === 0 && readySteps(held.task).length === 0) return "stop";
    awaitsAnswer = pendingApprovals(held.task).length > 0;
    return { afterMs: lacksRoom || awaitsAnswer ? LOOK_AGAIN_MS : IDLE_LOOK_MS };
  }).catch((error) => crash.abort(error));
  await Promise.all(active.values());
  if (held.signal.aborted) return HAND_BACK;
  crash.signal.throwIfAborted();
  return stop;
}

/** Steps that read the worktree share it, and one that writes has it alone. */
function mustWait(step: PlanStep, active: PlanStep[]): boolean {
  return usesFiles(step) && active.some(writesFiles(step) ? usesFiles : writesFiles);
}

/** Why a step may not start, as a sentence. The config may have changed since its plan was accepted. */
function refusalOf({ context, held, reservation }: Run, step: PlanStep): string | undefined {
  const { plan, origin, steps } = held.task;
  const tier = tierOf(step);
  if (origin.spare_window && needsApproval(tier)) return `Work on spare quota runs no ${tier} step.`;
  const tokensLeft = reservation.remaining.input_tokens + reservation.remaining.output_tokens;
  // A step that resumes has spent a part of its estimate already.
  const hasBegun = steps.some(({ id, resume }) => id === step.id && resume);
  if (!hasBegun && (step.estimated_tokens ?? 0) > tokensLeft) {
    return `It is estimated at ${step.estimated_tokens} tokens, and the attempt has ${tokensLeft} left. Raise the plan's budget.`;
  }
  const checked = orProblem(() => checkAction(step.action, plan, context.config));
  return isProblem(checked) ? checked.message : undefined;
}

/** Leaves a step waiting for a person's answer. */
async function askPerson(run: Run, step: PlanStep): Promise<void> {
  const { clock, config } = run.context;
  const { id, action } = step;
  const tier = tierOf(step);
  const { describe, show } = handlerOf(step);
  const shown = await show?.(action, run);
  if (typeof shown === "object") return failStep(run, step, shown);
  const artifact = shown === undefined ? undefined : await keepOutput(run, shown);
  const words = show ? `Step ${id} asks for` : `Step ${id} is ${tier}, and asks to`;
  const question = clip(run.redact.text(`${words} ${describe(action)}`), MAX_QUESTION_CHARS);
  const expiresAtMs = needsApproval(tier) ? clock.now() + config.limits.approvalTimeoutMs : null;
  await run.held.apply({ type: "step_asks", step: id, question, artifact, expiresAtMs });
  await run.journal.record(id, { type: "note", text: question });
}

/** Takes one step from pending to its end, and stores that end with what the step changed. */
async function runStep(run: Run, step: PlanStep, signal: AbortSignal): Promise<StepEnd> {
  const { metrics, log } = run.context;
  // Before the start, which uses up an approval.
  if (needOf(step) !== "nothing") await run.worktree.open();
  const starting = run.held.apply({ type: "step_started", step: step.id });
  // A command that reaches nothing but its private files need not wait for the record. A refusal stops it.
  if (needOf(step) === "thread" && !needsPerson(step)) starting.catch(() => {});
  else await starting;
  const startedAt = performance.now();
  const acted = await handlerOf(step).run(step.action, { run, step, signal });
  await starting;
  // A step that finished just as it was told to stop is stored all the same, so that it does not run twice.
  const end: StepEnd =
    signal.aborted && acted.ended !== "done" ? { ended: "interrupted" } : await store(run, step, acted);
  const labels = { action: step.action.type, outcome: end.ended };
  metrics.observe("nightkeep_step_duration_seconds", labels, (performance.now() - startedAt) / 1000);
  log.debug({ task: run.held.task.id, step: step.id, ...labels }, "A step ended");
  return end;
}

async function store(run: Run, step: PlanStep, end: StepEnd): Promise<StepEnd> {
  if (end.ended === "failed") {
    if (saysDiskIsFull(end.reason)) throw new Setback(end.reason);
    if (writesFiles(step)) await run.worktree.discardUnsaved();
    await failStep(run, step, end);
  }
  if (end.ended !== "done") return end;
  // What the step has done may be paid for, or not to be repeated.
  await untilRoom(run.context, run.held.signal);
  const work = writesFiles(step) ? await run.worktree.save().catch(ifProblem((problem) => problem)) : undefined;
  if (isProblem(work)) return store(run, step, { ended: "failed", reason: work.message, output: end.output });
  const { capped, reason } = end;
  const claim = run.redact.value(end.claim);
  const output = await keepOutput(run, end.output);
  if (reason) await run.journal.record(step.id, { type: "note", text: reason });
  await run.journal.apply({ type: "step_done", step: step.id, output, work, capped, reason, claim });
  return end;
}

async function failStep(run: Run, { id }: PlanStep, failure: { reason: string; output?: string }) {
  const reason = run.redact.text(failure.reason);
  const output = failure.output ? await keepOutput(run, failure.output) : undefined;
  await run.journal.record(id, { type: "note", text: reason });
  await run.held.apply({ type: "step_failed", step: id, reason, output });
}
