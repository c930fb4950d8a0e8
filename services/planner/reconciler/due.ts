import { isProblem, orProblem } from "#shared/base/problem.js";
import { readLedger } from "#shared/budget/ledger.js";
import { checkClaimsCanFit, routesLeft, taskClaims } from "#shared/config/spending.js";
import { reserve } from "#shared/domain/ledger.js";
import { byPriorityThenAge, type QueueEntry } from "#shared/domain/task/queue-entry.js";
import { pendingApprovals, type Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { providerBlock } from "#shared/store/providers.js";
import { changeTask, getTask, getTasks } from "#shared/store/tasks.js";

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

export async function wakeIfDue(context: ActorContext, { id, wake_at }: QueueEntry): Promise<void> {
  const isDue = (at: string | null | undefined) => !!at && Date.parse(at) <= context.clock.now();
  if (isDue(wake_at) && isDue((await getTask(context.bus, id))?.wake_at)) await wake(context, id);
}

export async function denyExpiredApprovals({ bus, clock }: ActorContext, entry: QueueEntry): Promise<void> {
  const isOver = ({ expires_at }: { expires_at: string | null }) =>
    !!expires_at && Date.parse(expires_at) <= clock.now();
  const task = isOver(entry) && (await getTask(bus, entry.id));
  for (const { id } of task ? pendingApprovals(task).filter(isOver) : []) {
    const by = "limits.approval_timeout, since nobody answered";
    await changeTask(bus, entry.id, { type: "answer", approval: id, granted: false, by }, clock.now());
  }
}

export async function wakeWhereProviderIsBack(context: ActorContext, queue: QueueEntry[]): Promise<void> {
  const { bus, config, clock } = context;
  const untimed = queue.filter(({ wake_at }) => wake_at === null);
  const tasks = await waitingFor(context, untimed, "provider");
  if (tasks.length === 0) return;
  const blocked = new Set<string>();
  for (const { name } of config.providers) if (await providerBlock(bus, name, clock.now())) blocked.add(name);
  for (const task of tasks) {
    const routes = orNone(() => routesLeft(config, task));
    if (!routes.some(({ provider }) => blocked.has(provider.name))) await wake(context, task.id);
  }
}

/** Wakes only as many as the ledger has room for, so that the rest do not go round for nothing. */
export async function wakeWhatFitsBudget(context: ActorContext, queue: QueueEntry[]): Promise<void> {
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
