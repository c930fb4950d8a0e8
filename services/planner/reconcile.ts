import { groupBy } from "#shared/base/collections.js";
import { patient } from "#shared/base/patience.js";
import { isProblem, orProblem } from "#shared/base/problem.js";
import { changeLedger, readLedger } from "#shared/budget/ledger.js";
import { isLeased } from "#shared/bus/lease.js";
import { allAccounts, checkClaimsCanFit, type Route, routesLeft, taskClaims } from "#shared/config/spending.js";
import { reserve, settle } from "#shared/domain/ledger.js";
import { byPriorityThenAge, type QueueEntry } from "#shared/domain/task/queue-entry.js";
import { hasEnded, pendingApprovals, type Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { artifactStore, artifactsOf } from "#shared/store/artifacts.js";
import { returnedFences, taskLease } from "#shared/store/held-task.js";
import { providerBlock } from "#shared/store/providers.js";
import { queueStore, syncQueue } from "#shared/store/queue.js";
import { changeTask, getTask, getTasks } from "#shared/store/tasks.js";

/** One pass over the queue. Gives its parts one by one, so that the caller can carry on past one that fails. */
export function* movesFor(context: ActorContext, queue: QueueEntry[]): Iterable<Promise<void>> {
  yield settleAbandonedReservations(context);
  for (const entry of queue) {
    if (context.signal.aborted) return;
    if (entry.holder !== null) yield freeAbandonedTask(context, entry.id);
    if (entry.wake_at !== null) yield wakeIfDue(context, entry);
    if (entry.expires_at !== null) yield denyExpiredApprovals(context, entry);
  }
  yield wakeWhereProviderIsBack(context, queue);
  yield wakeWhatFitsBudget(context, queue);
}

const ENTRIES_PER_TURN = 200;
/** An entry is written just before its record. After this long, the writer is taken to be dead. */
const WRITER_GRACE_MS = patient(120_000);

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
async function settleAbandonedReservations({ bus, config, clock }: ActorContext): Promise<void> {
  for (const [id, { lease }] of Object.entries((await readLedger(bus)).reservations)) {
    if (await isLeased(bus, lease)) continue;
    await changeLedger(bus, (ledger) => settle(ledger, id, allAccounts(config, clock.now()), clock.now()));
  }
}

async function freeAbandonedTask(context: ActorContext, id: string): Promise<void> {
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

/** Removes the blobs that no record points to, and those of tasks that ended long ago. */
export async function tidyUp({ bus, clock, signal }: ActorContext): Promise<void> {
  const store = artifactStore(bus);
  // Listed before the records are read: a blob that is older than a moment with no holder can never be adopted.
  const byTask = groupBy(await store.names(), (name) => name.slice(0, name.indexOf("/")));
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

/** A waiting task's record does not change, so it is read once for each queue entry. */
const records = new WeakMap<QueueEntry, Task>();

async function waitingFor({ bus }: ActorContext, queue: QueueEntry[], cause: Task["waiting_for"]): Promise<Task[]> {
  const entries = queue.filter(({ waiting_for }) => waiting_for === cause).sort(byPriorityThenAge);
  for (const entry of entries) {
    const [task] = records.has(entry) ? [] : await getTasks(bus, [entry.id]);
    if (task) records.set(entry, task);
  }
  return entries.flatMap((entry) => records.get(entry) ?? []);
}

function wake({ bus, clock }: ActorContext, id: string) {
  return changeTask(bus, id, { type: "wake" }, clock.now());
}

/** Gives nothing for a task that the config can no longer serve, so that it is woken and an executor says why. */
function orNone<T>(work: () => T[]): T[] {
  const result = orProblem(work);
  return isProblem(result) ? [] : result;
}

export function nextDueMs(queue: QueueEntry[]): number | undefined {
  const times = queue.flatMap(({ wake_at, expires_at }) => [wake_at ?? [], expires_at ?? []].flat()).sort();
  return times[0] === undefined ? undefined : Date.parse(times[0]);
}

async function wakeIfDue(context: ActorContext, { id, wake_at }: QueueEntry): Promise<void> {
  const isDue = (at: string | null | undefined) => !!at && Date.parse(at) <= context.clock.now();
  if (isDue(wake_at) && isDue((await getTask(context.bus, id))?.wake_at)) await wake(context, id);
}

async function denyExpiredApprovals({ bus, clock }: ActorContext, entry: QueueEntry): Promise<void> {
  const isOver = ({ expires_at }: { expires_at: string | null }) =>
    !!expires_at && Date.parse(expires_at) <= clock.now();
  const task = isOver(entry) && (await getTask(bus, entry.id));
  for (const { id } of task ? pendingApprovals(task).filter(isOver) : []) {
    const by = "limits.approval_timeout, since nobody answered";
    await changeTask(bus, entry.id, { type: "answer", approval: id, granted: false, by }, clock.now());
  }
}

async function wakeWhereProviderIsBack(context: ActorContext, queue: QueueEntry[]): Promise<void> {
  const { bus, config, clock } = context;
  const untimed = queue.filter(({ wake_at }) => wake_at === null);
  const tasks = await waitingFor(context, untimed, "provider");
  if (tasks.length === 0) return;
  const blocks = new Map<string, Promise<unknown>>();
  function blockOf({ provider: { name }, model }: Route) {
    const key = `${name}\n${model}`;
    if (!blocks.has(key)) blocks.set(key, providerBlock(bus, name, clock.now(), model));
    return blocks.get(key);
  }
  for (const task of tasks) {
    const routes = orNone(() => routesLeft(config, task));
    if (!(await Promise.all(routes.map(blockOf))).some(Boolean)) await wake(context, task.id);
  }
}

/** Wakes only as many as the ledger has room for, so that the rest do not go round for nothing. */
async function wakeWhatFitsBudget(context: ActorContext, queue: QueueEntry[]): Promise<void> {
  const { bus, config, clock } = context;
  const tasks = await waitingFor(context, queue, "budget");
  if (tasks.length === 0) return;
  let ledger = await readLedger(bus);
  for (const task of tasks) {
    const claims = orNone(() => {
      const wanted = taskClaims(config, task, clock.now());
      checkClaimsCanFit(wanted);
      return wanted;
    });
    const after = reserve(ledger, `planned/${task.id}`, "", claims, clock.now());
    if (after !== ledger) await wake(context, task.id);
    ledger = after;
  }
}
