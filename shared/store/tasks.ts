import { z } from "zod";
import { ifProblem, isProblem, orProblem, Problem } from "#shared/base/problem.js";
import { headline } from "#shared/base/text.js";
import { decode } from "#shared/bus/codec.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore, type Stored } from "#shared/bus/records.js";
import { publish, readLatest, readMessages, type StreamSpec } from "#shared/bus/stream.js";
import type { TaskEvent, Transition } from "#shared/domain/task/events.js";
import { transition } from "#shared/domain/task/lifecycle.js";
import { isSameEntry, queueEntryOf, staysInQueue } from "#shared/domain/task/queue-entry.js";
import { type Task, taskSchema } from "#shared/domain/task/task.js";
import { expectInQueue, syncQueue } from "./queue.js";

/** Ids in the order of creation, so that the newest tasks are listed without reading them all. */
const TASK_ORDER: StreamSpec = {
  name: "NIGHTKEEP_TASK_ORDER",
  subjects: ["nightkeep.order.*"],
  kind: "log",
  maxMessages: 1_000_000,
  maxMessagesPerSubject: 1,
};
const orderSchema = z.object({ v: z.literal(1), task: z.string() });
const READS_AT_ONCE = 200;

export const taskStore = recordStore("tasks", taskSchema);

export function getTask(bus: Bus, id: string): Promise<Task | undefined> {
  return taskStore(bus).get(id);
}

/** Stores a new task. If one with its id exists, that one is returned untouched. */
export async function createTask(bus: Bus, task: Task): Promise<{ task: Task; created: boolean }> {
  const store = taskStore(bus);
  for (;;) {
    const { value: existing, revision } = await store.read(task.id);
    if (existing) {
      await syncQueue(bus, existing);
      return { task: existing, created: false };
    }
    await Promise.all([
      publish(bus, TASK_ORDER, `nightkeep.order.${task.id}`, { v: 1, task: task.id }),
      expectInQueue(bus, task, 0),
    ]);
    if ((await store.write(task.id, task, revision)) === undefined) continue;
    await syncQueue(bus, task);
    return { task, created: true };
  }
}

export type Changed = Transition & { stored: Stored<Task> };

/** Applies an event by compare-and-set. `known` saves the first read where the caller wrote last. */
export async function changeTask(
  bus: Bus,
  id: string,
  event: TaskEvent,
  nowMs: number,
  known?: Stored<Task>,
): Promise<Changed> {
  const store = taskStore(bus);
  for (let stored = known ?? (await store.read(id)); ; stored = await store.read(id)) {
    const before = stored.value;
    if (!before) return { ok: false, refusal: `There is no task ${id}.`, stored };
    const result = transition(before, event, nowMs);
    if (!result.ok && stored === known) continue;
    if (!result.ok) return { ...result, stored };
    const { task } = result;
    if (!staysInQueue(before)) await expectInQueue(bus, task, queueEntryOf(before).announced);
    const revision = await store.write(id, task, stored.revision);
    if (revision === undefined) continue;
    if (!isSameEntry(queueEntryOf(before), queueEntryOf(task))) await syncQueue(bus, task);
    return { ...result, stored: { value: task, revision } };
  }
}

/** Leaves out ids with no record. One that cannot be read goes to `onUnreadable`, and does not hide the others. */
export async function getTasks(bus: Bus, ids: string[], onUnreadable?: (problem: Problem) => void): Promise<Task[]> {
  const read = (id: string) => getTask(bus, id).catch(ifProblem((problem) => void onUnreadable?.(problem)));
  const tasks: Task[] = [];
  for (let start = 0; start < ids.length; start += READS_AT_ONCE) {
    for (const task of await Promise.all(ids.slice(start, start + READS_AT_ONCE).map(read))) if (task) tasks.push(task);
  }
  return tasks;
}

/** Newest first. */
export async function latestTasks(bus: Bus, limit: number, onUnreadable?: (problem: Problem) => void) {
  const order = await readLatest(bus, TASK_ORDER, limit);
  const ids = order.map(({ data, subject }) => decode(orderSchema, data, `The message on ${subject}`).task);
  return getTasks(bus, ids, onUnreadable);
}

/** A page of the tasks last written after `sequence` of their bucket's stream, and the sequence to go on from. */
export async function tasksWrittenAfter(bus: Bus, sequence: number) {
  const stream = await taskStore(bus).stream();
  const page = await readMessages(bus, stream, { fromSequence: sequence + 1, limit: READS_AT_ONCE });
  const read = page.map(({ data, subject }) => orProblem(() => decode(taskSchema, data, subject)));
  return {
    tasks: read.flatMap((task) => (isProblem(task) ? [] : task)),
    sequence: page.at(-1)?.sequence ?? sequence,
    isLast: page.length < READS_AT_ONCE,
  };
}

/** Finds a task by its id, or by a prefix that only it has. */
export async function findTask(bus: Bus, prefix: string): Promise<Task> {
  const wanted = prefix.trim().toLowerCase();
  if (!wanted) throw new Problem("The task's id is empty.", "`nightkeep tasks` lists the ids.");
  const exact = await getTask(bus, wanted);
  if (exact) return exact;
  const ids = (await taskStore(bus).keys()).filter((id) => id.startsWith(wanted));
  if (ids.length > 1) {
    throw new Problem(
      `${ids.length} tasks start with "${wanted}": ${ids.slice(0, 5).join(", ")}.`,
      "Give more of the id.",
    );
  }
  const task = ids[0] && (await getTask(bus, ids[0]));
  if (!task) throw new Problem(`No task starts with "${wanted}".`, "`nightkeep tasks` lists the ids.");
  return task;
}

/** One line for each of these tasks, for a prompt. */
export async function describeTasks(bus: Bus, entries: { id: string }[]): Promise<string[]> {
  const ids = entries.map(({ id }) => id);
  return (await getTasks(bus, ids)).map(({ state, goal }) => `[${state}] ${headline(goal, 200)}`);
}
