import { clip } from "#shared/base/text.js";
import { addUsage, NO_USAGE } from "../budget.js";
import { needsApproval, type PlanStep, tierOf } from "../plan.js";
import type { ExecutionEvent, StageEvent } from "./events.js";
import {
  asked,
  bounded,
  ended,
  handedTo,
  moved,
  noted,
  parked,
  progressed,
  triedAgain,
  withoutOpenApprovals,
} from "./moves.js";
import { firstStage } from "./new-task.js";
import { attemptSteps, editsByAgent, failStep, freshSteps, readySteps, withStep } from "./steps.js";
import { type Approval, branchOf, causeOfEnd, isoTime, pendingApprovals, type Task } from "./task.js";

const MAX_SUMMARY_CHARS = 16_000;

export function waitsForPerson(step: PlanStep): boolean {
  return step.action.type === "review" || needsApproval(tierOf(step));
}

export function approvalFor(task: Task, step: string): Approval | undefined {
  return task.approvals.find((approval) => approval.step === step && approval.state === "approved");
}

/** The events that belong to a stage. A string is a refusal. */
export function inStage(task: Task, event: StageEvent): Task | string {
  const { stage, offer } = task;
  const refusal = `A task in the ${stage} stage cannot take ${event.type}.`;
  switch (event.type) {
    case "baseline_taken":
      return stage === "baseline" ? baselineTaken(task, event) : refusal;
    case "judged":
      return stage === "verify" ? judged(progressed(task), event) : refusal;
    case "base_dropped":
      return stage === "publish" && !offer ? startedOver(task, event.reason) : refusal;
    case "offer_recorded":
      return stage === "publish" && !offer ? { ...task, offer: event.offer } : refusal;
    case "offered":
      return stage === "publish" && offer ? offered(task, event.url) : refusal;
    case "withdrawn":
      if (stage !== "withdraw") return refusal;
      return noted(ended(task, task.state, `${causeOfEnd(task)} ${event.reason}`.trim()), "withdrawn", event.reason);
    case "replanned": {
      if (stage !== "replan") return refusal;
      const plan = { ...event.plan, goal: task.goal, repo: task.repo };
      return handedTo(
        { ...progressed(task), plan, steps: freshSteps({ ...task, plan }) },
        "execute",
        "It has a new plan.",
      );
    }
    default:
      if (stage === "execute") return duringExecution(task, event);
      if (stage !== "replan" || event.type !== "spend") return refusal;
      // The planner's tokens are the task's, but `tool_calls` counts what agents do.
      return { ...task, usage: addUsage(task.usage, { ...event.used, tool_calls: 0 }), in_flight: event.inFlight };
  }
}

function baselineTaken(task: Task, event: Extract<StageEvent, { type: "baseline_taken" }>): Task {
  const labels = new Set(event.context.map(({ label }) => label));
  const context = bounded([...task.context.filter(({ label }) => !labels.has(label)), ...event.context]);
  const next = { ...progressed(task), base: event.base, context, summary: event.diagnosis ?? task.summary };
  return handedTo(next, "execute", "It is waiting for an executor.");
}

function offered(task: Task, url: string | null): Task {
  const branch = branchOf(task);
  const stillRed = task.judgement?.still_red ?? [];
  const caveat = stillRed.length > 0 ? ` Red before and still red: ${stillRed.join(", ")}.` : "";
  return ended({ ...task, branch, url }, "offered", `It is verified, and ${branch} is ready to review.${caveat}`);
}

function duringExecution(task: Task, event: ExecutionEvent): Task | string {
  if (event.type === "attempt_started") {
    const started = task.attempt
      ? task
      : { ...task, attempts: task.attempts + 1, attempt: { used: NO_USAGE, capped: false } };
    return moved({ ...started, base: task.base ?? event.base }, "running", `Attempt ${started.attempts} is running.`);
  }
  const { attempt } = task;
  if (!attempt || task.state !== "running") return "No attempt is running.";

  switch (event.type) {
    case "spend": {
      const used = addUsage(attempt.used, event.used);
      return {
        ...task,
        usage: addUsage(task.usage, event.used),
        attempt: { ...attempt, used },
        in_flight: event.inFlight,
      };
    }
    case "step_asks": {
      if (!readySteps(task).some(({ id }) => id === event.step)) return `Step ${event.step} is not ready.`;
      const { step, question, artifact, expiresAtMs } = event;
      const expires_at = expiresAtMs === null ? null : isoTime(expiresAtMs);
      const waiting = withStep(task, step, { state: "waiting" });
      return asked(waiting, { step, commit: null, question, causes: [], expires_at, ...(artifact && { artifact }) });
    }
    case "step_started":
      return startStep(task, event.step);
    case "checkpoint":
    case "step_done":
    case "step_failed": {
      const isRunning = task.steps.some(({ id, state }) => id === event.step && state === "running");
      // A step that may not run fails without starting, so nobody is asked to approve it.
      const isRefused = event.type === "step_failed" && readySteps(task).some(({ id }) => id === event.step);
      if (!isRunning && !isRefused) return `Step ${event.step} is not running.`;
      const reason = event.type === "checkpoint" ? undefined : event.reason && clip(event.reason, 500);
      if (event.type === "step_failed") return failStep(progressed(task), event.step, { reason, output: event.output });
      const saved = { ...progressed(task), work: event.work ?? task.work };
      if (event.type === "checkpoint") return withStep(saved, event.step, { resume: event.resume });
      const done = withStep(saved, event.step, { state: "done", reason, output: event.output, resume: undefined });
      return event.capped ? { ...done, attempt: { ...attempt, capped: true } } : done;
    }
    case "steps_ended":
      return endSteps({ ...task, work: event.work ?? task.work }, event);
  }
}

function startStep(task: Task, id: string): Task | string {
  const step = readySteps(task).find((each) => each.id === id);
  if (!step) return `Step ${id} is not ready.`;
  const approval = approvalFor(task, id);
  if (waitsForPerson(step) && !approval) return `Step ${id} has not been approved.`;
  const approvals = task.approvals.map((each): Approval => (each === approval ? { ...each, state: "used" } : each));
  return withStep({ ...task, approvals }, id, { state: "running" });
}

function endSteps(task: Task, { summary, evidence }: Extract<StageEvent, { type: "steps_ended" }>): Task | string {
  if (task.steps.some(({ state }) => state === "running")) return "A step is still running.";
  // An answer can arrive between the executor's last look and this event.
  if (readySteps(task).length > 0) return handedTo(task, "execute", "A step was approved.");
  const [question] = pendingApprovals(task);
  if (question) return parked(task, "approval", `It waits for approval ${question.id}. ${question.question}`);

  const finished = { ...task, summary: clip(summary, MAX_SUMMARY_CHARS) || task.summary };
  const failed = task.steps.find(({ state }) => state === "failed");
  if (failed) {
    const reason = `Step ${failed.id} failed. ${failed.reason ?? ""}`.trim();
    const wasDenied = task.approvals.some(({ step, state }) => step === failed.id && state === "denied");
    const canChange = task.fix?.command || (task.source === "observer" && !wasDenied);
    return canChange ? triedAgain(finished, reason, evidence) : ended(finished, "failed", reason);
  }
  const isChanged = task.work !== null && task.work.commit !== task.base?.commit;
  if (!isChanged && task.fix?.command) return triedAgain(task, "The fix command changed nothing.", evidence);
  // An agent that changed nothing still faces the verifier, so that "done" is never taken on its word.
  // A skill is an exception: it runs to see whether anything needs doing.
  const mayFindNothing = task.source === "skill" && !task.attempt?.capped;
  if (!isChanged && (mayFindNothing || !editsByAgent(attemptSteps(task))))
    return ended(finished, "done", "It changed nothing, and left a report.");
  return handedTo({ ...finished, candidate: task.work }, "verify", "Its change is with the verifier.");
}

const MAX_BASE_DROPS = 2;

/** Whether a person has let `setup` run on the current candidate. */
export function areDependenciesApproved({ approvals, work }: Task): boolean {
  return approvals.some(
    ({ state, commit, causes }) =>
      state === "approved" && commit === work?.commit && causes.some(({ label }) => label === "dependencies"),
  );
}

/** The attempt for the old base is not held against the task. Each new one is paid for, so their number is bounded. */
function startedOver(before: Task, reason: string): Task {
  const base_drops = (before.base_drops ?? 0) + 1;
  const blank = { base: null, work: null, candidate: null, attempt: null, judgement: null, captures: [] };
  const task = { ...withoutOpenApprovals(progressed(before)), ...blank, base_drops };
  if (base_drops > MAX_BASE_DROPS) {
    return ended(
      task,
      "failed",
      `${reason} That has happened ${base_drops} times. Retry it once the branch is at rest.`,
    );
  }
  const next = { ...task, steps: freshSteps(task), max_attempts: task.max_attempts + 1 };
  return handedTo(next, firstStage(next), `${reason} The task starts over.`);
}

function judged(before: Task, { judgement, captures, evidence }: Extract<StageEvent, { type: "judged" }>) {
  const task = { ...before, judgement, captures };
  const { outcome, reason, gates, causes } = judgement;
  if (outcome === "error") return ended(task, "failed", reason);
  if (outcome === "fail") {
    const failed = gates.filter((gate) => gate.outcome === "fail");
    const feedback = failed.map(({ name, evidence }) => ({ label: `failed gate ${name}`, text: evidence }));
    const ranShort = task.attempt?.capped === true && failed.every(({ name }) => name === "checks");
    const cap = task.attempt?.capped ? task.steps.find((step) => step.reason)?.reason : undefined;
    return triedAgain(task, cap ? `${cap} ${reason}` : reason, [...feedback, ...evidence], ranShort);
  }
  if (!task.work) return "There is no candidate to offer.";
  // Its holder keeps it, and may push it or hand it to a publisher.
  if (outcome === "pass")
    return { ...moved(task, "verifying", "It passed, and is being pushed."), stage: "publish" as const };
  const waiting = asked(task, { step: null, commit: task.work.commit, question: reason, causes, expires_at: null });
  return parked(waiting, "approval", `It waits for approval ${waiting.approvals.at(-1)?.id}. ${reason}`);
}
