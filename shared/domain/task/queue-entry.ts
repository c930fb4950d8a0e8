import { z } from "zod";
import { usesAgent } from "../plan.js";
import { readySteps } from "./steps.js";
import { hasEnded, isoTime, pendingApprovals, type Task, taskSchema } from "./task.js";

/**
 * What a service needs in order to pick its next task without reading every record. It is a hint, written
 * after the record: whoever finds it wrong repairs it.
 */
export const queueEntrySchema = taskSchema
  .pick({
    v: true,
    revision: true,
    id: true,
    repo: true,
    priority: true,
    source: true,
    state: true,
    stage: true,
    holder: true,
    waiting_for: true,
    wake_at: true,
    created_at: true,
  })
  .extend({
    /** The check that the task is to mend. */
    fixes: z.string().nullable(),
    is_revising: z.boolean().optional(),
    /** It says on the forge how it is going. */
    has_thread: z.boolean().optional(),
    starts_with_agent: z.boolean(),
    starts_with_command: z.boolean(),
    has_started: z.boolean(),
    /** When it last changed state. */
    ready_at: z.string(),
    /** When its first open approval runs out. */
    expires_at: z.string().nullable(),
    /** The last milestone that has been published. */
    announced: z.number(),
  });
export type QueueEntry = z.infer<typeof queueEntrySchema>;

export function queueEntryOf(task: Task, announced = task.history.at(-1)?.n ?? 0): QueueEntry {
  const { v, revision, id, repo, priority, source, state, stage, holder, waiting_for, wake_at, created_at } = task;
  const first = holder === null && stage === "execute" ? readySteps(task).slice(0, 1) : [];
  const deadlines = pendingApprovals(task).flatMap(({ expires_at }) => (expires_at ? [Date.parse(expires_at)] : []));
  return {
    ...{ v, revision, id, repo, priority, source, state, stage, holder, waiting_for, wake_at, created_at, announced },
    fixes: task.fix?.check ?? null,
    is_revising: task.revising && true,
    has_thread: task.origin.thread === undefined ? undefined : true,
    starts_with_agent: first.some(usesAgent),
    starts_with_command: first.some(({ action }) => "command" in action),
    ready_at: task.history.at(-1)?.at ?? created_at,
    has_started: task.attempts > 0,
    expires_at: deadlines.length > 0 ? isoTime(Math.min(...deadlines)) : null,
  };
}

export function isSameEntry(a: QueueEntry, b: QueueEntry): boolean {
  return Object.entries(a).every(([key, value]) => key === "revision" || value === b[key as keyof QueueEntry]);
}

export function isOnOffer({ state, is_revising }: QueueEntry): boolean {
  return state === "offered" || is_revising === true;
}

/** Offers stay in the queue, so that their fate is followed. */
export function staysInQueue({ state, stage }: Pick<Task, "state" | "stage">): boolean {
  return stage !== null || !hasEnded(state);
}

/** Times and ids are ASCII, and the queue is sorted at each change, so `localeCompare` would only be slow. */
const compare = (a: string, b: string) => Number(a > b) - Number(a < b);

export function byPriorityThenAge(a: QueueEntry, b: QueueEntry): number {
  return a.priority - b.priority || compare(a.created_at, b.created_at) || compare(a.id, b.id);
}

export interface Restraints {
  mode: "work" | "observe";
  paused: boolean;
  maxOpenOffers: number;
}

/** Why a task that is ready may not go on, as a sentence. Undefined where it may. */
export function heldBackBy(entry: QueueEntry, queue: QueueEntry[], restraints: Restraints): string | undefined {
  const { mode, paused, maxOpenOffers } = restraints;
  if (mode === "observe" && entry.stage !== "baseline" && entry.stage !== "verify") {
    return 'It is planned, but with mode = "observe" no step runs and nothing is pushed.';
  }
  if (entry.stage !== "execute" && entry.stage !== "replan") return undefined;
  if (paused) return "Nightkeep is paused. `nightkeep resume` lets it go on.";
  if (entry.has_started || entry.source === "person" || entry.fixes !== null) return undefined;
  const offers = queue.filter((each) => each.repo === entry.repo && isOnOffer(each)).length;
  return offers >= maxOpenOffers ? `Its repo has ${offers} open offers. It starts when there are fewer.` : undefined;
}
