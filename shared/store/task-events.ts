import { z } from "zod";
import { decode } from "#shared/bus/codec.js";
import type { Bus } from "#shared/bus/connect.js";
import type { ConsumerSpec } from "#shared/bus/consume.js";
import {
  countMessages,
  publish,
  readLatest,
  readStream,
  type StoredMessage,
  type StreamSpec,
  streamState,
} from "#shared/bus/stream.js";
import { MILESTONES, type Milestone, type Task } from "#shared/domain/task/task.js";
import { audit } from "./audit.js";

const TASK_EVENTS: StreamSpec = {
  name: "NIGHTKEEP_TASK_EVENTS",
  subjects: ["nightkeep.task.*"],
  kind: "log",
  maxMessages: 200_000,
  maxAgeMs: 30 * 86_400_000,
};

/** Published on `nightkeep.task.<kind>` at least once. The task may have moved on since. */
export const taskEventSchema = z.object({
  v: z.literal(1),
  task: z.string(),
  repo: z.string(),
  n: z.number(),
  at: z.string(),
  kind: z.enum(MILESTONES),
  detail: z.string(),
  approval: z.string().optional(),
  trouble: z.string().optional(),
  is_quiet: z.boolean().optional(),
  /** On `declined` and `cancelled`, which also end tasks that never were. */
  was_offered: z.boolean().optional(),
});
export type TaskEventMessage = z.infer<typeof taskEventSchema>;

/** A durable reader of task events, of one kind or of all, for `consume` and `backlogOf`. */
export function taskEventConsumer(name: string, kind?: Milestone["kind"]): ConsumerSpec {
  return { stream: TASK_EVENTS, name, ...(kind && { subject: `nightkeep.task.${kind}` }) };
}

export function wasOffered({ history }: Task, before = Number.POSITIVE_INFINITY): boolean {
  return history.some(({ kind, n }) => kind === "offered" && n < before);
}

export async function announceMilestone(bus: Bus, record: Task, milestone: Milestone): Promise<void> {
  const { id: task, repo } = record;
  const { n, at, kind, detail } = milestone;
  const id = `${task}:${n}`;
  const message: TaskEventMessage = { v: 1, task, repo, ...milestone };
  if (kind === "declined" || kind === "cancelled") message.was_offered = wasOffered(record, n);
  await Promise.all([
    publish(bus, TASK_EVENTS, `nightkeep.task.${kind}`, message, id),
    audit(bus, { id, atMs: Date.parse(at), action: `task_${kind}`, task, repo, detail }),
  ]);
}

/** Those of one kind that are still kept, which is for 30 days. */
export async function taskEventsOfKind(bus: Bus, kind: Milestone["kind"]): Promise<TaskEventMessage[]> {
  return (await readStream(bus, TASK_EVENTS, { subject: `nightkeep.task.${kind}` })).map(eventOf);
}

export function countTaskEvents(bus: Bus, kind: Milestone["kind"], sinceMs?: number): Promise<number> {
  return countMessages(bus, TASK_EVENTS, `nightkeep.task.${kind}`, sinceMs);
}

/** The newest `limit` of one kind since `sinceMs`, and how many `more` there are. */
export async function latestTaskEvents(bus: Bus, kind: Milestone["kind"], sinceMs: number, limit: number) {
  const messages = await readLatest(bus, TASK_EVENTS, limit, `nightkeep.task.${kind}`);
  const events = messages.map(eventOf).filter(({ at }) => Date.parse(at) >= sinceMs);
  const more = events.length < limit ? 0 : Math.max(0, (await countTaskEvents(bus, kind, sinceMs)) - limit);
  return { events, more };
}

function eventOf({ data, sequence }: StoredMessage): TaskEventMessage {
  return decode(taskEventSchema, data, `Task event ${sequence}`);
}

/** Changes with each event. */
export async function taskEventsRevision(bus: Bus): Promise<number> {
  return (await streamState(bus, TASK_EVENTS)).lastSequence;
}

/** Newest first, and at most about 30,000. */
export async function taskEventsSince(bus: Bus, sinceMs: number): Promise<TaskEventMessage[]> {
  for (let limit = 500; ; limit *= 4) {
    const events = (await readLatest(bus, TASK_EVENTS, limit)).map(eventOf);
    const recent = events.filter(({ at }) => Date.parse(at) >= sinceMs);
    if (recent.length < limit || limit > 30_000) return recent;
  }
}
