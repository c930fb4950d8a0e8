import { changeLedger, readLedger } from "#shared/budget/ledger.js";
import { isLeased } from "#shared/bus/lease.js";
import { allAccounts } from "#shared/config/spending.js";
import { settle } from "#shared/domain/ledger.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { hasEnded, type Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { artifactStore, artifactsOf } from "#shared/store/artifacts.js";
import { returnedFences, taskLease } from "#shared/store/held-task.js";
import { queueStore, syncQueue } from "#shared/store/queue.js";
import { changeTask, getTask, getTasks } from "#shared/store/tasks.js";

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

/** What a dead spender had in flight is spent, and the rest goes back. */
export async function settleAbandonedReservations({ bus, config, clock }: ActorContext): Promise<void> {
  for (const [id, { lease }] of Object.entries((await readLedger(bus)).reservations)) {
    if (await isLeased(bus, lease)) continue;
    await changeLedger(bus, (ledger) => settle(ledger, id, allAccounts(config, clock.now()), clock.now()));
  }
}

export async function freeAbandonedTask(context: ActorContext, id: string): Promise<void> {
  const { bus, clock, log } = context;
  if (await isLeased(bus, taskLease(id))) return;
  const task = await getTask(bus, id);
  if (!task) return;
  if (task.holder === null) return syncQueue(bus, task);
  // Asked again after the fence was read: the record may name a holder who came since the first look.
  if (await isLeased(bus, taskLease(id))) return;
  // First, or the next holder's lease would keep the dead one's reservation alive.
  await settleAbandonedReservations(context);
  const returned = await returnedFences(bus, task);
  const freed = await changeTask(bus, id, { type: "lease_expired", fence: task.fence, returned }, clock.now());
  if (freed.ok) log.warn({ task: id, holder: task.holder }, "The task's worker is gone, so its lease was freed");
}

const KEEP_ARTIFACTS_MS = 90 * 86_400_000;

/** Removes the blobs that no record points to, those of tasks that ended long ago, and the queue's tombstones. */
export async function tidyUp({ bus, clock, signal }: ActorContext): Promise<void> {
  await queueStore(bus).compact();
  const store = artifactStore(bus);
  // Listed before the records are read: a blob that is older than a moment with no holder can never be adopted.
  const byTask = new Map<string, string[]>();
  for (const name of await store.names()) {
    const id = name.slice(0, name.indexOf("/"));
    byTask.set(id, [...(byTask.get(id) ?? []), name]);
  }
  const isStale = ({ state, updated_at }: Task) =>
    hasEnded(state) && clock.now() - Date.parse(updated_at) > KEEP_ARTIFACTS_MS;
  for (const [id, names] of byTask) {
    if (signal.aborted) return;
    const [task] = await getTasks(bus, [id]);
    if (!task || task.holder !== null) continue;
    const kept = isStale(task) ? new Set() : artifactsOf(task);
    for (const name of names) if (!kept.has(name)) await store.delete(name);
  }
}
