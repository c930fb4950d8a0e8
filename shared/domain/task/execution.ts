import { clip } from "#shared/base/text.js";
import { addUsage, NO_USAGE } from "../budget.js";
import { needsApproval, type PlanStep, tierOf } from "../plan.js";
import type { HolderEvent } from "./events.js";
import { asked, ended, handedTo, moved, parked, progressed, triedAgain } from "./moves.js";
import { attemptSteps, editsByAgent, failStep, readySteps, withStep } from "./steps.js";
import { type Approval, isoTime, pendingApprovals, type Task } from "./task.js";

const MAX_SUMMARY_CHARS = 16_000;

export function waitsForPerson(step: PlanStep): boolean {
  return step.action.type === "review" || needsApproval(tierOf(step));
}

export function approvalFor(task: Task, step: string): Approval | undefined {
  return task.approvals.find((approval) => approval.step === step && approval.state === "approved");
}

/** The events of the execute stage. A string is a refusal. */
export function duringExecution(task: Task, event: HolderEvent): Task | string {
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
    default:
      return `A running task cannot take ${event.type}.`;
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

function endSteps(task: Task, { summary, evidence }: Extract<HolderEvent, { type: "steps_ended" }>): Task | string {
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
