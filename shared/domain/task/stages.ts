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
  withLastMilestone,
  withoutOpenApprovals,
} from "./moves.js";
import { revised, revisionPrepared, tipMoved } from "./revisions.js";
import { attemptSteps, editsByAgent, failStep, freshSteps, readySteps, withStep } from "./steps.js";
import { type Approval, branchOf, causeOfEnd, isoTime, pendingApprovals, type Task } from "./task.js";
import { backToWarned, baseMoved, judged, startedOver, withWarning } from "./verdicts.js";

const MAX_SUMMARY_CHARS = 16_000;
const MAX_CLAIM_CHARS = 1500;

export function needsPerson(step: PlanStep): boolean {
  return step.action.type === "review" || needsApproval(tierOf(step));
}

export function approvalFor(task: Task, step: string): Approval | undefined {
  return task.approvals.find((approval) => approval.step === step && approval.state === "approved");
}

/** The events that belong to a stage. A string is a refusal. */
export function inStage(task: Task, event: StageEvent): Task | string {
  const { stage, offer, revising } = task;
  const refusal = `A task in the ${stage} stage cannot take ${event.type}.`;
  switch (event.type) {
    case "baseline_taken":
      return stage === "baseline" && !revising ? baselineTaken(task, event) : refusal;
    case "revision_prepared":
      return stage === "baseline" && revising ? revisionPrepared(task, revising, event) : refusal;
    case "tip_moved":
      return stage === "publish" && revising ? tipMoved(task, revising, event) : refusal;
    case "offer_refused":
      return stage === "publish" && offer && !revising ? refused(task, event) : refusal;
    case "judged":
      return stage === "verify" ? judged(progressed(task), event) : refusal;
    case "base_dropped":
      return stage === "publish" && !offer ? startedOver(task, event.reason) : refusal;
    case "base_moved":
      return stage === "publish" && !offer ? baseMoved(task, event) : refusal;
    case "offer_recorded":
      if (stage !== "publish" || offer) return refusal;
      return { ...withWarning(task, event.warning), offer: event.offer, offered_as: event.as ?? task.offered_as };
    case "offer_unsent":
      return stage === "publish" && offer
        ? { ...task, offer: null, earlier_offer: task.earlier_offer ?? offer.commit }
        : refusal;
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
  const fix = task.fix && { ...task.fix, breakage: event.breakage };
  const next = { ...progressed(task), fix, base: event.base, context, summary: event.diagnosis ?? task.summary };
  const start = event.start && { start: event.start, work: event.start };
  return handedTo({ ...next, ...start }, "execute", "It is waiting for an executor.");
}

/** Nothing was pushed, so nothing is withdrawn, and the branch's name is not fixed yet. */
function refused(task: Task, { reason, trouble }: Extract<StageEvent, { type: "offer_refused" }>): Task {
  const kept = {
    ...progressed(task),
    offer: null,
    is_refused: true,
    // A branch that an earlier try pushed keeps its name.
    offered_as: task.history.some(({ kind }) => kind === "offered") ? task.offered_as : undefined,
  };
  return withLastMilestone(
    ended(kept, "failed", `${reason} Its verified change is kept: \`nightkeep retry ${task.id}\` pushes it again.`),
    { trouble },
  );
}

function offered(task: Task, url: string | null): Task {
  const branch = branchOf(task);
  const place = task.base ? ` It was judged on ${task.base.branch} at ${task.base.commit.slice(0, 8)}.` : "";
  const stillRed = task.judgement?.still_red ?? [];
  const caveat = stillRed.length > 0 ? ` Red before and still red: ${stillRed.join(", ")}.` : "";
  const { revising, offer } = task;
  const reason = `It is ${revising ? "revised and verified" : "verified"}, and ${branch} is ready to review.${place}${caveat}`;
  const next = { ...task, branch, url: url ?? task.url };
  return revising && offer ? revised(next, revising, offer.commit, reason) : ended(next, "offered", reason);
}

function duringExecution(task: Task, event: ExecutionEvent): Task | string {
  if (event.type === "attempt_started") {
    const started = task.attempt
      ? task
      : { ...task, attempts: task.attempts + 1, claim: undefined, attempt: { used: NO_USAGE, capped: false } };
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
      const claim = event.claim ? { ...event.claim, text: clip(event.claim.text, MAX_CLAIM_CHARS) } : task.claim;
      const last = { reason, output: event.output, resume: undefined };
      if (event.claim?.kind === "stuck")
        return failStep({ ...saved, claim }, event.step, { ...last, reason: "The agent stopped." });
      const done = withStep({ ...saved, claim }, event.step, { ...last, state: "done" });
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
  if (needsPerson(step) && !approval) return `Step ${id} has not been approved.`;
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
  if (task.claim?.kind === "stuck") {
    const reason = `The agent has stopped, and says: ${task.claim.text}`;
    const waiting = parked(withoutOpenApprovals(finished), "answer", reason);
    return noted({ ...waiting, attempt: null, candidate: task.work ?? task.candidate }, "question_asked", reason);
  }
  const failed = task.steps.find(({ state }) => state === "failed");
  if (failed) {
    const reason = `Step ${failed.id} failed. ${failed.reason ?? ""}`.trim();
    const wasDenied = task.approvals.some(({ step, state }) => step === failed.id && state === "denied");
    const canChange = task.fix?.command || (task.source === "observer" && !wasDenied);
    if (canChange) return triedAgain(finished, reason, evidence);
    return (wasDenied ? undefined : backToWarned(finished, reason)) ?? ended(finished, "failed", reason);
  }
  // What conflicts in a file without markers, such as one that was deleted, may be right as it is.
  if (task.revising?.conflicts.length === 0 && task.work?.commit === task.start?.commit)
    return ended(finished, "done", "The agent changed nothing.");
  const isChanged = task.work !== null && task.work.commit !== task.base?.commit;
  if (!isChanged && task.fix?.command) return triedAgain(task, "The fix command changed nothing.", evidence);
  // An agent that changed nothing still faces the verifier, so that "done" is never taken on its word.
  // A skill is an exception: it runs to see whether anything needs doing.
  const mayFindNothing = task.source === "skill" && !task.attempt?.capped;
  if (!isChanged && (mayFindNothing || !editsByAgent(attemptSteps(task))))
    return ended(finished, "done", "It changed nothing, and left a report.");
  return handedTo({ ...finished, candidate: task.work }, "verify", "Its change is with the verifier.");
}
