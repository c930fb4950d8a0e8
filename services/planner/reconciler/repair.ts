import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { queueStore, syncQueue } from "#shared/store/queue.js";
import { getTask } from "#shared/store/tasks.js";

const ENTRIES_PER_TURN = 200;
/** An entry is written just before its record. After this long, the writer is taken to be dead. */
const WRITER_GRACE_MS = 120_000;

/**
 * Compares queue entries with their records, a bounded number a turn, and publishes what a writer owed when it died.
 * Gives the repairs one by one, so that the caller can carry on past one that fails.
 */
export function queueRepairer({ bus }: ActorContext): (queue: QueueEntry[]) => Iterable<Promise<void>> {
  const aheadSince = new WeakMap<QueueEntry, number>();
  let lastId = "";

  async function repair(entry: QueueEntry): Promise<void> {
    const task = await getTask(bus, entry.id);
    if (task && task.revision >= entry.revision) return syncQueue(bus, task);
    const since = aheadSince.get(entry) ?? performance.now();
    aheadSince.set(entry, since);
    if (performance.now() - since < WRITER_GRACE_MS) return;
    await queueStore(bus).update(entry.id, (now) => (now?.revision === entry.revision && !now.stage ? undefined : now));
  }

  return function* (queue) {
    const ordered = queue.toSorted((a, b) => (a.id < b.id ? -1 : 1));
    const turn = [...ordered.filter(({ id }) => id > lastId), ...ordered.filter(({ id }) => id <= lastId)];
    for (const entry of turn.slice(0, ENTRIES_PER_TURN)) {
      lastId = entry.id;
      yield repair(entry);
    }
  };
}
