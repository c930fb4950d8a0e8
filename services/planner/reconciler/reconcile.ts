import { isProblem } from "#shared/base/problem.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { followQueue } from "#shared/store/queue.js";
import { freeAbandonedTask, settleAbandonedReservations } from "./abandoned.js";
import { denyExpiredApprovals, nextDueMs, wakeIfDue, wakeWhatFitsBudget, wakeWhereProviderIsBack } from "./due.js";
import { clearGauges, reportGauges } from "./gauges.js";
import { tidyUp } from "./housekeeping.js";
import { queueRepairer } from "./repair.js";

/** While a task is held, or waits for something that has no time. */
const BUSY_PASS_MS = 1000;
const IDLE_PASS_MS = 10_000;
/** With no task open, only a dead planner's reservation is left to find. */
const EMPTY_PASS_MS = 30_000;
const SHORTEST_GAP_MS = 250;
const TIDY_EVERY_MS = 3_600_000;
const FIRST_TIDY_MS = 60_000;

/** Moves on every task that no message will move: its holder died, its wait is over, or its queue entry is stale. */
export async function reconcile(context: ActorContext): Promise<void> {
  const { bus, clock, log } = context;
  const over = new AbortController();
  const signal = AbortSignal.any([context.signal, over.signal]);
  const entries = new Map<string, QueueEntry>();
  const changed = new Wakeup();
  const repairSome = queueRepairer(context);
  const told = new Set<string>();

  /** One unreadable record or refused write must not stop the rest. */
  async function guarded(work: Promise<unknown>): Promise<void> {
    await work.catch((error) => {
      if (!isProblem(error)) throw error;
      if (!told.has(error.message)) log.error(error.message);
      if (told.add(error.message).size > 1000) told.clear();
    });
  }

  async function pass(queue: QueueEntry[]): Promise<void> {
    await guarded(settleAbandonedReservations(context));
    for (const entry of queue) {
      if (signal.aborted) return;
      if (entry.holder !== null) await guarded(freeAbandonedTask(context, entry.id));
      if (entry.wake_at !== null) await guarded(wakeIfDue(context, entry));
      if (entry.expires_at !== null) await guarded(denyExpiredApprovals(context, entry));
    }
    await guarded(wakeWhereProviderIsBack(context, queue));
    await guarded(wakeWhatFitsBudget(context, queue));
  }

  async function followTasks(): Promise<void> {
    while (!signal.aborted) {
      const queue = [...entries.values()];
      await pass(queue);
      await pause(SHORTEST_GAP_MS, signal);
      const isBusy = queue.some(({ holder, waiting_for }) => holder || (waiting_for && waiting_for !== "approval"));
      const waited = new AbortController();
      const dueMs = nextDueMs(queue);
      if (dueMs !== undefined) {
        void clock.sleep(dueMs - clock.now(), waited.signal).then(() => waited.signal.aborted || changed.wake());
      }
      await changed.wait(isBusy ? BUSY_PASS_MS : queue.length > 0 ? IDLE_PASS_MS : EMPTY_PASS_MS, signal);
      waited.abort();
    }
  }

  async function every(firstMs: number, thenMs: number, work: () => Promise<unknown>): Promise<void> {
    for (await pause(firstMs, signal); !signal.aborted; await pause(thenMs, signal)) await guarded(work());
  }

  try {
    await Promise.all([
      followQueue(bus, entries, signal, changed.wake),
      followTasks(),
      every(1000, IDLE_PASS_MS, async () => {
        const queue = [...entries.values()];
        for (const work of repairSome(queue)) await guarded(work);
        await reportGauges(context, queue);
      }),
      every(FIRST_TIDY_MS, TIDY_EVERY_MS, () => tidyUp(context)),
    ]);
  } finally {
    over.abort();
    clearGauges(context);
  }
}
