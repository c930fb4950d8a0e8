import { clip } from "#shared/base/text.js";
import type { HolderEvent, OutsideEvent, TaskEvent, Transition } from "./events.js";
import { calledOff, ended, handedTo, noted, parked, progressed, withLastMilestone } from "./moves.js";
import { firstStage } from "./new-task.js";
import { afterRevision, leftAlone, revisionAsked } from "./revisions.js";
import { hasNewsSince } from "./seen.js";
import { inStage } from "./stages.js";
import { failStep, freshSteps, withStep } from "./steps.js";
import {
  type Approval,
  branchOf,
  causeOfEnd,
  hasEnded,
  isoTime,
  type Stage,
  standingOffer,
  type Task,
  waitsForPerson,
} from "./task.js";

const MAX_CRASHES = 5;
/** With the longest pause, about a day. */
export const MAX_SETBACKS = 100;
const LONGEST_PAUSE_MS = 15 * 60_000;

/** The only way in which a task changes. It is pure, and the result is stored by compare-and-set. */
export function transition(before: Task, event: TaskEvent, nowMs: number): Transition {
  const task = { ...before, revision: before.revision + 1, updated_at: isoTime(nowMs) };
  const next =
    "fence" in event && event.type !== "lease_expired" ? byHolder(task, event, nowMs) : byOthers(task, event);
  return typeof next === "string"
    ? { ok: false, refusal: next }
    : { ok: true, task: afterRevision(before, next, event) };
}

export function isClaimable(task: Pick<Task, "stage" | "state" | "holder" | "wake_at">): boolean {
  return task.stage !== null && task.state !== "waiting" && task.holder === null && task.wake_at === null;
}

function byOthers(task: Task, event: OutsideEvent): Task | string {
  if ("seen" in event && event.seen !== undefined && hasNewsSince(task, event.seen))
    return `Task ${task.id} has changed since you saw it, and is now ${task.state}. Nothing was done. Look at it again.`;
  switch (event.type) {
    case "claim":
      if (!isClaimable(task) || task.stage !== event.stage) return `Task ${task.id} is not free for ${event.stage}.`;
      return { ...task, holder: event.holder, fence: task.fence + 1 };
    case "lease_expired": {
      if (task.holder === null || task.stage === null || task.fence !== event.fence) return "That lease is over.";
      const cleared = withoutOutages(task, event.returned ?? []);
      const lost_fences = [...(cleared.lost_fences ?? []), event.fence];
      return crashed({ ...cleared, lost_fences }, task.stage, "Its worker was lost.");
    }
    case "wake": {
      const isAsleep = task.state === "waiting" ? !waitsForPerson(task) : task.wake_at !== null;
      if (!isAsleep || task.stage === null) return `Task ${task.id} is not asleep.`;
      return handedTo(task, task.stage, keptReason(task, "Its wait is over."));
    }
    case "reroute": {
      const { provider, model } = event;
      const isParked = task.waiting_for === "budget" || task.waiting_for === "provider";
      if (!task.origin.spare_window || !isParked) return `Task ${task.id} is not waiting for spare quota.`;
      const origin = { ...task.origin, spare_route: { provider, model } };
      return handedTo({ ...task, origin }, "execute", `It moves on to the provider ${provider}.`);
    }
    case "answer":
      return answered(task, event);
    case "cancel": {
      if (hasEnded(task.state)) return `Task ${task.id} has already ended: it is ${task.state}.`;
      return calledOff(task, "cancelled", event.reason);
    }
    case "retry":
      return retried(task, event);
    case "offer_linked":
      return task.state === "offered" ? { ...task, url: event.url } : `Task ${task.id} is not on offer.`;
    case "offer_settled":
      if (!standingOffer(task)) return `Task ${task.id} is not on offer.`;
      return ended({ ...task, closing_comment: event.comment }, event.outcome, event.reason);
    case "revision_asked":
      return revisionAsked(task, event);
    case "left_alone":
      return leftAlone(task, event);
    case "reply_sent":
      return { ...task, replies: task.replies?.filter(({ key }) => key !== event.key) };
  }
}

function byHolder(task: Task, event: HolderEvent & { fence: number }, nowMs: number): Task | string {
  const { stage } = task;
  if (task.holder === null || stage === null || task.fence !== event.fence) return `Task ${task.id} has moved on.`;
  switch (event.type) {
    case "release":
      // A task that has passed is released in the ordinary course, from the judge to the publisher.
      if (stage === "publish") return handedTo(task, stage, task.reason);
      return handedTo(task, stage, keptReason(task, "Its worker stopped, and another will go on."));
    case "crash":
      return crashed(task, stage, `Its worker crashed: ${event.reason}`);
    case "postpone":
    case "park": {
      if (event.type === "park" && stage !== "execute") return `A task cannot wait in the ${stage} stage.`;
      if (event.type === "park" && !event.isOutage) return parked(task, event.waitingFor, event.reason, event.wakeAtMs);
      const setBack = { ...task, setbacks: task.setbacks + 1 };
      if (setBack.setbacks >= MAX_SETBACKS)
        return gaveUp(setBack, `It gave up after ${MAX_SETBACKS} tries. ${event.reason}`);
      const dueMs = nowMs + Math.min(1000 * 2 ** task.setbacks, LONGEST_PAUSE_MS);
      if (event.type === "postpone") return { ...handedTo(setBack, stage, event.reason), wake_at: isoTime(dueMs) };
      return parked(setBack, event.waitingFor, event.reason, Math.max(dueMs, event.wakeAtMs ?? 0));
    }
    case "fail": {
      const failed = gaveUp({ ...task, summary: event.summary ?? task.summary }, event.reason);
      const isNew = failed.history.at(-1) !== task.history.at(-1);
      return event.trouble && isNew ? withLastMilestone(failed, { trouble: event.trouble }) : failed;
    }
    case "report":
      if (task.offer && !task.revising) return "A task with an offer cannot end as a report.";
      return ended({ ...task, summary: clip(event.summary, 16_000) }, "done", event.reason);
    default:
      return inStage(task, event);
  }
}

/**
 * A lost holder that came back had met an outage, and had not crashed. That is bounded like other outages, since a
 * task that stalls each of its workers looks the same.
 */
function withoutOutages(task: Task, returned: number[]): Task {
  const { lost_fences: before = [], crashes, setbacks } = task;
  if (setbacks >= MAX_SETBACKS) return task;
  const lost_fences = before.filter((fence) => !returned.includes(fence));
  const outages = before.length - lost_fences.length;
  return { ...task, lost_fences, crashes: crashes - outages, setbacks: setbacks + outages };
}

function crashed(before: Task, stage: Stage, reason: string): Task {
  const task = { ...before, crashes: before.crashes + 1 };
  if (task.crashes < MAX_CRASHES) return handedTo(task, stage, keptReason(task, reason));
  return gaveUp(task, `It ended its worker ${MAX_CRASHES} times in a row, in the ${stage} stage. ${reason}`);
}

/** A task whose branch is being withdrawn goes on saying why it ended. */
function keptReason(task: Task, reason: string): string {
  return task.stage === "withdraw" ? task.reason : reason;
}

function gaveUp(task: Task, reason: string): Task {
  if (task.stage !== "withdraw") return calledOff(task, "failed", reason);
  const left = `The branch ${branchOf(task)} could not be withdrawn, and may still be there.`;
  return ended(task, task.state, `${causeOfEnd(task)} ${left} ${reason}`);
}

function answered(before: Task, { approval: id, granted, by }: Extract<OutsideEvent, { type: "answer" }>) {
  const approval = before.approvals.find((each) => each.id === id);
  if (!approval) return `Task ${before.id} has no approval ${id}.`;
  const standing = approval.state === "used" ? "approved, and has been acted on" : approval.state;
  if (approval.state !== "pending") return `Approval ${id} is no longer open: it is ${standing}.`;
  const state = granted ? "approved" : "denied";
  const approvals = before.approvals.map((each): Approval => (each === approval ? { ...each, state } : each));
  const sentence = `${granted ? "Approved" : "Denied"} by ${by}.`;
  const task = noted({ ...before, approvals }, state, sentence, id);

  if (approval.step === null) {
    if (!granted) return ended(task, "declined", sentence);
    const isUnverified = approval.causes.some(({ label }) => label === "dependencies");
    return handedTo(task, isUnverified ? "verify" : "publish", sentence);
  }
  const next = granted
    ? withStep(task, approval.step, { state: "pending" })
    : failStep(task, approval.step, { reason: sentence });
  return task.waiting_for === "approval" ? handedTo(next, "execute", sentence) : next;
}

function retried(task: Task, { note, maxAttempts, answers }: Extract<OutsideEvent, { type: "retry" }>): Task | string {
  if (standingOffer(task))
    return `Task ${task.id} is on offer. Change it with \`nightkeep revise\`. Or cancel it first, which withdraws its branch.`;
  if (task.state === "merged") return `Task ${task.id} was merged. Submit a new task for more work.`;
  const isAnswer = task.waiting_for === "answer";
  if (answers !== undefined && !(isAnswer && task.history.at(-1)?.n === answers)) return "That question is closed.";
  if (!isAnswer && !hasEnded(task.state)) return `Task ${task.id} has not ended: it is ${task.state}.`;
  if (!isAnswer && task.stage !== null)
    return `The branch of task ${task.id} is still being withdrawn. Try again in a moment.`;
  if (task.is_refused && note === null) {
    const again = { ...progressed(task), is_refused: undefined, base_moves: undefined };
    return handedTo(again, "publish", "A person asked for another push.");
  }
  const work = note === null ? null : task.candidate;
  const fix = task.fix && { ...task.fix, command: task.attempts > 0 ? null : task.fix.command };
  const reopened: Task = {
    ...progressed(task),
    fix,
    note,
    work,
    // A candidate only makes sense on the base that it was made for.
    base: work ? task.base : null,
    candidate: work,
    start: work ? task.start : undefined,
    ...{
      is_refused: undefined,
      is_touched: undefined,
      revisions: undefined,
      heard: undefined,
      replies: undefined,
      closing_comment: undefined,
    },
    steps: freshSteps({ ...task, fix }),
    max_attempts: task.attempts + maxAttempts,
    base_drops: undefined,
    base_moves: undefined,
    is_rebased: undefined,
    claim: undefined,
    warned: undefined,
    furthest: undefined,
    feedback: [{ label: "how the last try ended", text: task.reason }],
    judgement: null,
    captures: [],
    offer: null,
    earlier_offer: task.is_touched ? undefined : (task.offer?.commit ?? task.earlier_offer),
    branch: null,
    url: null,
  };
  const stage: Stage = work ? "execute" : firstStage(reopened);
  return handedTo(reopened, stage, "A person asked for another try.");
}
