import { addUsage } from "../budget.js";
import type { HolderEvent } from "./events.js";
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
import { freshSteps } from "./steps.js";
import { branchOf, causeOfEnd, type Task } from "./task.js";

const MAX_BASE_DROPS = 2;

/** Whether a person has let `setup` run on the current candidate. */
export function areDependenciesApproved({ approvals, work }: Task): boolean {
  return approvals.some(
    ({ state, commit, causes }) =>
      state === "approved" && commit === work?.commit && causes.some(({ label }) => label === "dependencies"),
  );
}

/** The events of the verifier's and the planner's stages. A string is a refusal. */
export function aroundExecution(task: Task, event: HolderEvent): Task | string {
  if (task.stage === "baseline" && event.type === "baseline_taken") {
    const labels = new Set(event.context.map(({ label }) => label));
    const context = bounded([...task.context.filter(({ label }) => !labels.has(label)), ...event.context]);
    const taken = { ...progressed(task), base: event.base, context, summary: event.diagnosis ?? task.summary };
    return handedTo(taken, "execute", "It is waiting for an executor.");
  }
  if (task.stage === "verify" && event.type === "judged") return judged(progressed(task), event);
  if (task.stage === "publish" && event.type === "base_dropped" && !task.offer) return startedOver(task, event.reason);
  if (task.stage === "publish" && event.type === "offer_recorded" && !task.offer)
    return { ...task, offer: event.offer };
  if (task.stage === "publish" && event.type === "offered" && task.offer) {
    const branch = branchOf(task);
    const stillRed = task.judgement?.still_red ?? [];
    const caveat = stillRed.length > 0 ? ` Red before and still red: ${stillRed.join(", ")}.` : "";
    return ended(
      { ...task, branch, url: event.url },
      "offered",
      `It is verified, and ${branch} is ready to review.${caveat}`,
    );
  }
  if (task.stage === "withdraw" && event.type === "withdrawn") {
    return noted(ended(task, task.state, `${causeOfEnd(task)} ${event.reason}`.trim()), "withdrawn", event.reason);
  }
  if (task.stage === "replan" && event.type === "spend") {
    // The planner's tokens are the task's, but `tool_calls` counts what agents do.
    return { ...task, usage: addUsage(task.usage, { ...event.used, tool_calls: 0 }), in_flight: event.inFlight };
  }
  if (task.stage === "replan" && event.type === "replanned") {
    const plan = { ...event.plan, goal: task.goal, repo: task.repo };
    const next = { ...progressed(task), plan, steps: freshSteps({ ...task, plan }) };
    return handedTo(next, "execute", "It has a new plan.");
  }
  return `A task in the ${task.stage} stage cannot take ${event.type}.`;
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

function judged(before: Task, { judgement, captures, evidence }: Extract<HolderEvent, { type: "judged" }>) {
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
