// What becomes of a task once its change has been judged, and while the branch moves under it.
import { counted } from "#shared/base/text.js";
import type { Cause, Judgement, Warning } from "../verdict.js";
import type { StageEvent } from "./events.js";
import {
  asked,
  bounded,
  carriedTo,
  ended,
  handedTo,
  moved,
  parked,
  progressed,
  triedAgain,
  withoutOpenApprovals,
} from "./moves.js";
import { firstStage } from "./new-task.js";
import { attemptSteps, editsByAgent, freshSteps } from "./steps.js";
import { approvedCauses, type Task } from "./task.js";

const MAX_BASE_DROPS = 2;
/** After this many rounds a change is offered on the head that it last passed on, so that a busy branch cannot starve it. */
export const MAX_BASE_MOVES = 3;

/** Whether a person has let `setup` run on the current candidate. */
export function areDependenciesApproved(task: Task): boolean {
  return approvedCauses(task).some(({ label }) => label === "dependencies");
}

export function withWarning(task: Task, warning: Warning | undefined): Task {
  const { judgement } = task;
  return judgement && warning
    ? { ...task, judgement: { ...judgement, warnings: [...judgement.warnings, warning] } }
    : task;
}

function withoutWork(task: Task): Task {
  const blank = {
    base: null,
    start: undefined,
    work: null,
    candidate: null,
    attempt: null,
    judgement: null,
    captures: [],
  };
  return { ...withoutOpenApprovals(progressed(task)), ...blank, warned: task.warned && { work: null, summary: null } };
}

/** The attempt for the old base is not held against the task. */
function restarted(task: Task, reason: string): Task {
  const next = { ...withoutWork(task), steps: freshSteps(task), max_attempts: task.max_attempts + 1 };
  return handedTo(next, firstStage(next), `${reason} The task starts over.`);
}

/** Each new attempt is paid for, so their number is bounded. */
export function startedOver(before: Task, reason: string): Task {
  const task = { ...before, base_drops: (before.base_drops ?? 0) + 1 };
  if (task.base_drops <= MAX_BASE_DROPS) return restarted(task, reason);
  const advice = `That has happened ${task.base_drops} times. Retry it once the branch is at rest.`;
  return ended(withoutWork(task), "failed", `${reason} ${advice}`);
}

export function baseMoved(
  before: Task,
  { base, work, start, reason, evidence = [] }: Extract<StageEvent, { type: "base_moved" }>,
) {
  const task = { ...progressed(before), base_moves: (before.base_moves ?? 0) + 1 };
  if (task.base_moves > MAX_BASE_MOVES) return `Task ${task.id} has followed its branch often enough.`;
  if (!work) return restarted({ ...task, feedback: bounded(evidence) }, reason);
  const warned = task.warned && { work: null, summary: null };
  return handedTo({ ...carriedTo(task, work), base, start, warned, is_rebased: true }, "verify", reason);
}

export function judged(before: Task, event: Extract<StageEvent, { type: "judged" }>): Task | string {
  const { judgement, captures, work } = event;
  const task = { ...(work ? carriedTo(before, work) : before), judgement, captures, is_rebased: undefined };
  const { outcome, reason, causes } = judgement;
  if (outcome === "error") return backToWarned(task, reason) ?? ended(task, "failed", reason);
  if (judgement.is_unprovable)
    return ended({ ...task, summary: reportOf(judgement) }, "done", `${reason} Nothing is offered.`);
  // What was right on the head that the agent saw costs it no attempt.
  if (outcome === "fail")
    return rejected(before.is_rebased ? { ...task, max_attempts: task.max_attempts + 1 } : task, event);
  if (!task.work) return "There is no candidate to offer.";

  const doubts = judgement.warnings.filter(({ label }) => label === "special_casing" || label === "swallowed_error");
  const mayDoBetter =
    task.attempts < task.max_attempts && task.source !== "observer" && editsByAgent(attemptSteps(task));
  if (doubts.length > 0 && mayDoBetter && !task.warned && approvedCauses(task).length === 0) {
    const text = [...doubts.map(({ detail }) => detail), ADVICE].join("\n");
    const warned = { work: task.work, summary: task.summary, claim: task.claim };
    const told = triedAgain(
      { ...task, warned },
      "It passes, but may only hide the fault.",
      [{ label: "a warning about the last try", text }],
      true,
    );
    return { ...told, judgement: null };
  }
  // Its holder keeps it, and may push it or hand it to a publisher.
  if (outcome === "pass" || causes.every((cause) => isApproved(task, cause)))
    return { ...moved(task, "verifying", "It passed, and is being pushed."), stage: "publish" as const };
  const waiting = asked(task, { step: null, commit: task.work.commit, question: reason, causes, expires_at: null });
  return parked(waiting, "approval", `It waits for approval ${waiting.approvals.at(-1)?.id}. ${reason}`);
}

const ADVICE =
  "The checks pass, but this looks like code for the test alone. Replace it with a fix of the cause. If it is right as it is, leave it and say why.";

/** Line numbers differ from one head to the next. */
function isApproved(task: Task, { label, detail }: Cause): boolean {
  const bare = (text: string) => text.replace(/(:|line )\d+/g, "");
  // A verdict that asks about dependencies has run no check.
  return (
    label !== "dependencies" &&
    approvedCauses(task).some((each) => each.label === label && bare(each.detail) === bare(detail))
  );
}

/** Where the try after a warning has come to nothing, the change that drew the warning stands. */
export function backToWarned(task: Task, reason: string): Task | undefined {
  const { work, summary = null, claim } = task.warned ?? {};
  if (!work) return undefined;
  const back = { ...task, work, candidate: work, summary, claim, warned: { work: null, summary: null } };
  return handedTo(
    withoutOpenApprovals(back),
    "verify",
    `Attempt ${task.attempts} failed, so the one that drew a warning stands. ${reason}`,
  );
}

function reportOf({ gates }: Judgement): string {
  return gates.flatMap(({ outcome, evidence }) => (outcome === "fail" ? evidence : [])).join("\n");
}

function rejected(task: Task, { judgement, evidence }: Extract<StageEvent, { type: "judged" }>): Task {
  const { gates, reason, progress } = judgement;
  const back = task.attempts >= task.max_attempts && backToWarned(task, reason);
  if (back) return back;
  const failed = gates.filter((gate) => gate.outcome === "fail");
  const feedback = [
    ...failed.map(({ name, evidence }) => ({ label: `failed gate ${name}`, text: evidence })),
    ...evidence,
  ];
  const cap = task.attempt?.capped ? task.steps.find((step) => step.reason)?.reason : undefined;
  const why = cap ? `${cap} ${reason}` : reason;

  const { work, base } = task;
  const earlier = task.furthest?.base === base?.commit ? task.furthest : undefined;
  if (progress && work && base && progress.remaining <= (earlier?.remaining ?? progress.remaining)) {
    const furthest = { work, base: base.commit, remaining: progress.remaining, feedback: bounded(feedback) };
    const gain = `It mends ${counted(progress.mended, "failing test")} and breaks none, so its change is kept.`;
    return triedAgain({ ...task, furthest }, `${why} ${gain}`, feedback, true);
  }
  if (earlier) {
    const undone = { label: "a later try, which did worse and was undone", text: reason };
    const next = triedAgain(task, why, [...earlier.feedback, undone]);
    return next.stage === null ? next : { ...next, work: earlier.work };
  }
  const ranShort = task.attempt?.capped === true && failed.every(({ name }) => name === "checks");
  return triedAgain(task, why, feedback, ranShort);
}
