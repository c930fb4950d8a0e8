import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import {
  isSameEntry,
  type QueueEntry,
  queueEntryOf,
  queueEntrySchema,
  staysInQueue,
} from "#shared/domain/task/queue-entry.js";
import type { Task } from "#shared/domain/task/task.js";
import { announceMilestone } from "./task-events.js";

export const queueStore = recordStore("queue", queueEntrySchema);

/** One entry for each task that has not ended, offers included. */
export async function readQueue(bus: Bus): Promise<QueueEntry[]> {
  return [...(await queueStore(bus).all()).values()];
}

/** Keeps `entries` equal to the queue until the signal aborts. */
export function followQueue(bus: Bus, entries: Map<string, QueueEntry>, signal: AbortSignal, onChange: () => void) {
  return queueStore(bus).watch({
    signal,
    onRestart: () => entries.clear(),
    onChange(id, entry) {
      if (entry) entries.set(id, entry);
      else entries.delete(id);
      onChange();
    },
  });
}

/**
 * Written before a task is created or reopened, so that no open task is ever missing from the queue.
 * It has no stage, so nobody tries to claim it yet.
 */
export async function expectInQueue(bus: Bus, task: Task, announced: number): Promise<void> {
  const expected = { ...queueEntryOf(task, announced), stage: null };
  await queueStore(bus).update(task.id, (entry) => entry ?? expected);
}

/** Publishes the milestones that are still owed, then brings the entry up to date. Safe to repeat, by anyone. */
export async function syncQueue(bus: Bus, task: Task): Promise<void> {
  const store = queueStore(bus);
  const wanted = staysInQueue(task) ? queueEntryOf(task) : undefined;
  for (;;) {
    const { value: entry, revision } = await store.read(task.id);
    if (entry ? entry.revision > task.revision || (wanted && isSameEntry(entry, wanted)) : !wanted) return;
    for (const milestone of task.history) {
      if (entry && milestone.n > entry.announced) await announceMilestone(bus, task, milestone);
    }
    if ((await store.write(task.id, wanted, revision)) !== undefined) return;
  }
}
