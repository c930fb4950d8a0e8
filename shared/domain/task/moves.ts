import { clip } from "#shared/base/text.js";
import { addUsage, NO_USAGE } from "../budget.js";
import { attemptSteps, editsByAgent, freshSteps, hasStepEnded } from "./steps.js";
import {
  type Approval,
  currentApprovals,
  isoTime,
  type LabelledText,
  type Milestone,
  type Stage,
  type Task,
  type TaskState,
  type Work,
} from "./task.js";

const MAX_HISTORY = 100;
const MAX_REASON_CHARS = 2000;
const MAX_TEXT_CHARS = 8000;
const MAX_DATA = 12;

const RESTING_STATE: Record<Exclude<Stage, "withdraw">, TaskState> = {
  baseline: "queued",
  execute: "queued",
  replan: "queued",
  verify: "verifying",
  publish: "verifying",
};

export function noted(task: Task, kind: Milestone["kind"], detail: string, approval?: string): Task {
  const n = (task.history.at(-1)?.n ?? 0) + 1;
  const milestone = { n, at: task.updated_at, kind, detail: clip(detail, 500), ...(approval && { approval }) };
  return { ...task, history: [...task.history, milestone].slice(-MAX_HISTORY) };
}

export function withLastMilestone(task: Task, more: Partial<Milestone>): Task {
  return { ...task, history: task.history.map((each) => (each === task.history.at(-1) ? { ...each, ...more } : each)) };
}

/** The same change as another commit, with its approvals. */
export function carriedTo(task: Task, work: Work): Task {
  const held = currentApprovals(task);
  const approvals = task.approvals.map((each) => (held.includes(each) ? { ...each, carried_to: work.commit } : each));
  return { ...task, approvals, work, candidate: work };
}

export function bounded(data: LabelledText[]): LabelledText[] {
  return data.slice(-MAX_DATA).map(({ label, text }) => ({ label, text: clip(text, MAX_TEXT_CHARS) }));
}

export function progressed(task: Task): Task {
  return { ...task, crashes: 0, lost_fences: undefined, setbacks: 0 };
}

/** Nobody holds the task any more: open requests count in full, and running steps will start again. */
function unheld(task: Task): Task {
  return {
    ...task,
    holder: null,
    usage: addUsage(task.usage, task.in_flight),
    attempt: task.attempt && { ...task.attempt, used: addUsage(task.attempt.used, task.in_flight) },
    in_flight: NO_USAGE,
    steps: task.steps.map((step) => (step.state === "running" ? { ...step, state: "pending" } : step)),
  };
}

export function moved(task: Task, state: TaskState, reason: string): Task {
  const next = { ...task, state, reason: clip(reason, MAX_REASON_CHARS), waiting_for: null, wake_at: null };
  return state === task.state ? next : noted(next, state, reason);
}

/** Leaves the task for the service that owns `stage`. */
export function handedTo(task: Task, stage: Stage, reason: string): Task {
  return { ...moved(unheld(task), stage === "withdraw" ? task.state : RESTING_STATE[stage], reason), stage };
}

export function parked(task: Task, waitingFor: NonNullable<Task["waiting_for"]>, reason: string, wakeAtMs?: number) {
  const wake_at = wakeAtMs === undefined ? null : isoTime(wakeAtMs);
  return { ...moved(unheld(task), "waiting", reason), waiting_for: waitingFor, wake_at };
}

export function withoutOpenApprovals(task: Task): Task {
  const isOpen = ({ state, step }: Approval) => state === "pending" || (state === "approved" && step !== null);
  return { ...task, approvals: task.approvals.map((each) => (isOpen(each) ? { ...each, state: "lapsed" } : each)) };
}

export function ended(task: Task, state: TaskState, reason: string): Task {
  const last = withoutOpenApprovals(unheld(task));
  return {
    ...moved(last, state, reason),
    stage: null,
    attempt: null,
    candidate: last.work ?? last.candidate,
    steps: last.steps.map((step) => (hasStepEnded(step) ? step : { id: step.id, state: "skipped" })),
  };
}

/** Ends the task unoffered. Once its commit is recorded the push may have happened, so the branch is taken back. */
export function calledOff(task: Task, state: "cancelled" | "failed", reason: string): Task {
  const last = ended(progressed(task), state, reason);
  return task.offer ? { ...last, stage: "withdraw" } : last;
}

export function asked(task: Task, question: Omit<Approval, "id" | "state" | "asked_at">): Task {
  const id = `${task.id}-${task.approvals.length + 1}`;
  const approval: Approval = { ...question, id, state: "pending", asked_at: task.updated_at };
  return noted({ ...task, approvals: [...task.approvals, approval] }, "approval_asked", question.question, id);
}

/**
 * After a rejected attempt: the agent tries again, a model's plan is written again, or the task fails. The next
 * attempt starts where this one did, so that it does not inherit a cheat, unless `keepWork` says that its work is sound.
 */
export function triedAgain(task: Task, reason: string, feedback: LabelledText[], keepWork = false): Task {
  const fix = task.fix && { ...task.fix, command: null };
  const rejections = task.fix?.command ? task.rejections : (task.rejections ?? 0) + 1;
  const next = { ...withoutOpenApprovals(unheld(task)), fix, rejections, feedback: bounded(feedback), attempt: null };
  const isReplanned = task.source === "observer" && !task.revising;
  if (task.attempts >= task.max_attempts || !(isReplanned || editsByAgent(attemptSteps(next)))) {
    return ended({ ...task, rejections }, "failed", reason);
  }
  const restarted = {
    ...next,
    steps: freshSteps(next),
    work: keepWork ? task.work : (task.start ?? null),
    candidate: task.work ?? task.candidate,
  };
  return handedTo(restarted, isReplanned ? "replan" : "execute", `Attempt ${task.attempts} was rejected. ${reason}`);
}
