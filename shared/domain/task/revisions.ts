// An offer's way from a request to its next commit, or back to how it stood.
import { clip, counted } from "#shared/base/text.js";
import type { OutsideEvent, RevisionAsked, StageEvent, TaskEvent } from "./events.js";
import { bounded, carriedTo, ended, handedTo, noted, progressed, withLastMilestone } from "./moves.js";
import { freshSteps } from "./steps.js";
import {
  branchOf,
  currentApprovals,
  currentRevision,
  hasEnded,
  type Reply,
  type Revising,
  type Revision,
  type Task,
} from "./task.js";
import { MAX_BASE_MOVES } from "./verdicts.js";

const MAX_HEARD = 2000;
const MAX_REPLIES = 10;
const MAX_REQUEST_CHARS = 24_000;
/** Of a revision that is over. Later ones are told of it. */
const MAX_KEPT_CHARS = 2000;
const LIMIT = "limit";

const CAUSES: Record<Revision["cause"], string> = {
  review: "A review asks for a change.",
  owner: "A person asked for a revision.",
  ci: "CI is red on its offer.",
  conflict: "Its offer no longer applies.",
};

const hearing = (task: Task, heard: string[]): Task => ({
  ...task,
  heard: [...new Set([...(task.heard ?? []), ...heard])].slice(-MAX_HEARD),
});

const replying = (task: Task, reply: Reply): Task =>
  task.url ? { ...task, replies: [...(task.replies ?? []), reply].slice(-MAX_REPLIES) } : task;

export function revisionAsked(before: Task, event: RevisionAsked): Task | string {
  const { cause, key, maxRevisions } = event;
  const { id, state, offer, work, base, judgement, captures, summary, claim, attempts, revisions = [] } = before;
  if (before.revising) return `Task ${id} is being revised already. Ask again once it is back on offer.`;
  if (state !== "offered" || !offer || !base) return `Task ${id} is not on offer: it is ${state}.`;
  if (event.heard.some((each) => before.heard?.includes(each))) return "That has been answered.";
  if (revisions.length >= maxRevisions) return atLimit(before, event);

  const approvals = currentApprovals(before).map((each) => each.id);
  const standing = { offer, work, base, judgement, captures, summary, claim, approvals, attempts, steps: before.steps };
  const request = clip(event.request, MAX_REQUEST_CHARS);
  const task: Task = {
    ...progressed(hearing(before, event.heard)),
    revisions: [...revisions, { cause, request, outcome: null, commit: null }],
    revising: { key, evidence: bounded(event.evidence), tip: null, conflicts: [], standing },
    // An offer that a check's `fix` command made is made by it again, where the only trouble is a conflict.
    fix: before.fix && { ...before.fix, command: cause === "conflict" ? before.fix.command : null },
    max_attempts: attempts + 1,
    ...{ offer: null, summary: null, feedback: [], furthest: undefined, base_moves: undefined, base_drops: undefined },
    // A revision has one attempt, so there is none left in which to hear of a warning.
    warned: { work: null, summary: null },
  };
  return handedTo(
    noted({ ...task, steps: freshSteps(task) }, "revision_asked", CAUSES[cause]),
    "baseline",
    CAUSES[cause],
  );
}

function atLimit(task: Task, { cause, key, heard, maxRevisions }: RevisionAsked): Task | string {
  const reason = `It has had ${counted(task.revisions?.length ?? 0, "revision")}, and limits.max_revisions is ${maxRevisions}.`;
  if (cause === "owner")
    return `Task ${task.id} is not revised again. ${reason} Raise that limit, or commit to its branch.`;
  if (task.heard?.includes(LIMIT)) return hearing(task, heard);
  return leftAlone(task, { type: "left_alone", heard: [...heard, LIMIT], reason: `${CAUSES[cause]} ${reason}`, key });
}

export function leftAlone(
  task: Task,
  { heard, reason, key }: Extract<OutsideEvent, { type: "left_alone" }>,
): Task | string {
  if (task.state !== "offered") return `Task ${task.id} is not on offer.`;
  if (heard.every((each) => task.heard?.includes(each))) return "That has been answered.";
  const told = noted({ ...hearing(task, heard), reason: `Its offer is left as it is. ${reason}` }, "unrevised", reason);
  return key ? replying(told, { key, commit: null, reason, summary: null }) : told;
}

export function revisionPrepared(
  before: Task,
  revising: Revising,
  event: Extract<StageEvent, { type: "revision_prepared" }>,
): Task {
  const { base, tip, start, conflicts, bump = before.bump } = event;
  const isOwn = tip.commit === revising.standing.offer.commit;
  const task: Task = {
    // A person's commits have not been approved.
    ...(isOwn && conflicts.length === 0 ? carriedTo(before, start) : { ...before, work: start }),
    ...{ base, start, bump, revising: { ...revising, tip, conflicts } },
    is_touched: before.is_touched || !isOwn || undefined,
  };
  if (
    currentRevision(task)?.cause === "conflict" &&
    conflicts.length === 0 &&
    task.attempts === revising.standing.attempts
  )
    return handedTo(progressed(task), "verify", "git has rebased it, and it is with the verifier.");
  // The command starts from the head alone. If it fails, the agent still has its attempt.
  const byCommand = task.fix?.command ? { work: null, max_attempts: task.attempts + 2 } : {};
  return handedTo({ ...progressed(task), ...byCommand }, "execute", "It is waiting for an executor.");
}

export function tipMoved(
  task: Task,
  revising: Revising,
  { tip, start, work }: Extract<StageEvent, { type: "tip_moved" }>,
): Task | string {
  const base_moves = (task.base_moves ?? 0) + 1;
  if (base_moves > MAX_BASE_MOVES) return `Task ${task.id} has followed its branch often enough.`;
  const next = {
    ...progressed(task),
    start,
    work,
    base_moves,
    offer: null,
    is_touched: true,
    revising: { ...revising, tip },
  };
  return handedTo(next, "verify", `A person has pushed to ${tip.branch}, so it is judged with their commits.`);
}

function closed(task: Task, outcome: string, commit: string | null): Task {
  const last = task.revisions?.at(-1);
  const revisions = last && [
    ...(task.revisions ?? []).slice(0, -1),
    { ...last, request: clip(last.request, MAX_KEPT_CHARS), outcome: clip(outcome, MAX_KEPT_CHARS), commit },
  ];
  return { ...task, revisions, revising: undefined, start: undefined };
}

/** Its commit is pushed. The offer keeps the summary and the steps that it was opened with. */
export function revised(task: Task, { key, standing }: Revising, commit: string, reason: string): Task {
  const usedAgent = task.attempts > standing.attempts && !task.fix?.command;
  const summary = usedAgent ? task.summary : null;
  const next = {
    ...closed(task, summary ?? reason, commit),
    summary: standing.summary,
    steps: standing.steps,
    claim: task.claim ?? standing.claim,
  };
  const warnings = task.judgement?.warnings.map(({ detail }) => detail) ?? [];
  const isNews = usedAgent || warnings.length > 0;
  return ended(isNews ? replying(next, { key, commit, reason, summary, warnings }) : next, "offered", reason);
}

function asItStood(task: Task, { standing }: Revising, outcome: string): Task {
  const { approvals: held, attempts: _, ...rest } = standing;
  const approvals = task.approvals.map((each) =>
    held.includes(each.id) ? { ...each, carried_to: standing.work?.commit } : each,
  );
  return { ...closed(task, outcome, null), ...rest, claim: rest.claim, approvals, candidate: rest.work };
}

/**
 * A revision goes through the stages as any work does, and has their ways to end. But what ends is the revision: the
 * offer stands until a person settles it, or cancels it.
 */
export function afterRevision(before: Task, task: Task, event: TaskEvent): Task {
  const { revising, reason } = task;
  if (!revising || !(hasEnded(task.state) || task.waiting_for === "answer")) return task;
  if (event.type === "offer_settled") return asItStood(task, revising, reason);
  if (event.type === "cancel") {
    // Its push may have happened, so the branch is at one of the two.
    const offers = task.offer ? { offer: task.offer, earlier_offer: revising.standing.offer.commit } : {};
    return { ...asItStood(task, revising, reason), ...offers, stage: "withdraw" };
  }
  const last = before.history.at(-1)?.n ?? 0;
  const history = task.history.filter(({ n, kind }) => n <= last || kind === "denied");
  // A stuck agent's words are in the reason.
  const summary = task.waiting_for === "answer" ? null : task.summary;
  const back = asItStood(
    { ...task, history, state: before.state },
    revising,
    [reason, summary].filter(Boolean).join("\n"),
  );
  const stands = ended(progressed(back), "offered", `${branchOf(task)} is left as it was. ${reason}`);
  const told = noted(withLastMilestone(stands, { is_quiet: true }), "unrevised", reason);
  return replying(told, { key: revising.key, commit: null, reason, summary });
}
