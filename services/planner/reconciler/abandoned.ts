import { changeLedger, readLedger } from "#shared/budget/ledger.js";
import { isLeased } from "#shared/bus/lease.js";
import { allAccounts } from "#shared/config/spending.js";
import { settle } from "#shared/domain/ledger.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { taskLease } from "#shared/store/held-task.js";
import { syncQueue } from "#shared/store/queue.js";
import { returnedFences } from "#shared/store/returned-holders.js";
import { changeTask, getTask } from "#shared/store/tasks.js";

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
