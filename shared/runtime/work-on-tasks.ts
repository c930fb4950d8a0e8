import { DISK_FULL, DISK_REMEDY, isDiskFull, saysDiskIsFull } from "#shared/base/disk.js";
import { ifProblem, isProblem, messageOf, Setback } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { isOutage } from "#shared/bus/errors.js";
import { createRedactor } from "#shared/config/redact.js";
import { isClaimable } from "#shared/domain/task/lifecycle.js";
import { byPriorityThenAge, type QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { Stage } from "#shared/domain/task/task.js";
import { claimTask, HeldTask } from "#shared/store/held-task.js";
import { followQueue } from "#shared/store/queue.js";
import { clearDiskTrouble, giveUpCaches, raiseDiskTrouble, untilRoom } from "./disk-room.js";
import type { ActorContext } from "./service-actor.js";

const IDLE_POLL_MS = 30_000;
/** A stage's last holder lets go of the lease just after it has passed the task on, so the first waits are short. */
const BUSY_POLL_MS = { first: 5, longest: 250 };
const FULL_POLL_MS = 500;

/** The place that one task takes up in a worker. */
export interface TaskSlot {
  release(): unknown;
}

export interface TaskWorker<S extends TaskSlot> {
  stages: Stage[];
  /** Whether the task may start now. It is asked again at each change of the queue, and whenever `wakeup` is woken. */
  admits?(entry: QueueEntry, queue: QueueEntry[]): boolean;
  wakeup?: Wakeup;
  /** Sees the tasks of every stage, at each change. */
  onQueue?(queue: Iterable<QueueEntry>): void;
  /** Names the kind of slot that a task needs. Tasks of one kind go on starting while another kind is full. */
  kindOfSlot?(entry: QueueEntry): string;
  /** A slot is found before the claim, so a task is never held by a worker that cannot start it. */
  findSlot(entry: QueueEntry, queue: QueueEntry[]): Promise<S | undefined>;
  /**
   * A Setback or a full disk postpones the task, and another Problem fails it with its message. Any other error counts
   * as a crash of the task's worker.
   */
  work(held: HeldTask, slot: S): Promise<void>;
}

/** Claims tasks by priority, then age, until the actor stops. */
export function workOnTasks<S extends TaskSlot>(context: ActorContext, worker: TaskWorker<S>): void {
  const { bus, signal, log } = context;
  const wakeup = worker.wakeup ?? new Wakeup();
  const entries = new Map<string, QueueEntry>();
  const holding = new Map<string, HeldTask>();
  /** Entries that led nowhere, which are left alone until they are replaced. */
  const spent = new WeakSet<QueueEntry>();
  /** Entries whose lease someone else had. Giving the slot back wakes the loop, so the wait is kept here. */
  const busy = new WeakMap<QueueEntry, { waitMs: number; untilMs: number }>();

  function waitForLease(entry: QueueEntry): number {
    const earlier = busy.get(entry);
    const waitMs = earlier ? Math.min(2 * earlier.waitMs, BUSY_POLL_MS.longest) : BUSY_POLL_MS.first;
    busy.set(entry, { waitMs, untilMs: performance.now() + waitMs });
    return waitMs;
  }

  async function run(held: HeldTask, slot: S): Promise<void> {
    const task = held.task.id;
    try {
      const { setbacks } = held.task;
      await worker.work(held, slot);
      if (setbacks > 0 && !held.signal.aborted && !isDiskFull(context.dataDir)) await clearDiskTrouble(context);
    } catch (error) {
      // An outage of NATS is not the task's fault, so the task is only handed back.
      if (!held.signal.aborted && !isOutage(error)) await giveUp(held, error);
    } finally {
      await slot.release();
      await held.release().catch((error) => log.warn({ task }, `It could not be handed back: ${messageOf(error)}`));
      holding.delete(task);
      wakeup.wake();
    }
  }

  async function giveUp(held: HeldTask, error: unknown): Promise<void> {
    const task = held.task.id;
    const lacksRoom = saysDiskIsFull(error) || isDiskFull(context.dataDir);
    const type = lacksRoom || error instanceof Setback ? "postpone" : isProblem(error) ? "fail" : "crash";
    const message = lacksRoom ? `${DISK_FULL} ${DISK_REMEDY}` : messageOf(error);
    if (type === "crash") log.error({ task, err: error }, "Work on the task crashed");
    else log.warn({ task }, message);
    if (lacksRoom) await giveUpCaches(context);
    // The disk has some room, and too little for this task even without the caches.
    if (lacksRoom && held.task.setbacks > 0) await raiseDiskTrouble(context);
    const reason = createRedactor(context.config).text(message);
    // A write that fails here leaves the task to be handed back, or freed with its lease.
    await held.apply({ type, reason }).catch(() => {});
  }

  /** Gives how long to wait before the next look. */
  async function claimSome(): Promise<number> {
    const isWanted = (entry: QueueEntry) =>
      isClaimable(entry) && !spent.has(entry) && worker.stages.some((stage) => stage === entry.stage);
    if ([...entries.values()].some(isWanted)) await untilRoom(context);
    const queue = [...entries.values()];
    const wanted = queue.filter(isWanted);
    const full = new Set<string>();
    let waitMs = IDLE_POLL_MS;
    for (const entry of wanted.sort(byPriorityThenAge)) {
      const kind = worker.kindOfSlot?.(entry) ?? "";
      if (signal.aborted || !entry.stage || holding.has(entry.id) || full.has(kind)) continue;
      // It has changed while this look waited, and that has brought on another.
      if (entries.get(entry.id) !== entry) continue;
      const leftMs = (busy.get(entry)?.untilMs ?? 0) - performance.now();
      if (leftMs > 0) {
        waitMs = Math.min(waitMs, Math.ceil(leftMs));
        continue;
      }
      // Asked last, because it may read the whole queue.
      if (worker.admits?.(entry, queue) === false) continue;
      const slot = await worker.findSlot(entry, queue);
      if (!slot) {
        full.add(kind);
        waitMs = Math.min(waitMs, FULL_POLL_MS);
        continue;
      }
      const held = await claimTask(context, entry.id, entry.stage).catch(
        ifProblem(({ message }) => log.error({ task: entry.id }, message)),
      );
      if (held instanceof HeldTask) {
        spent.add(entry);
        holding.set(entry.id, held);
        context.spawn(() => run(held, slot));
        continue;
      }
      await slot.release();
      if (held === "busy") waitMs = Math.min(waitMs, waitForLease(entry));
      else spent.add(entry);
    }
    return waitMs;
  }

  /** A cancellation shows in the queue first. */
  function noticeChanges(): void {
    for (const [id, held] of holding) {
      if (held.isHeld && entries.get(id)?.holder !== context.instance) void held.refresh().catch(() => {});
    }
    worker.onQueue?.(entries.values());
    wakeup.wake();
  }

  // Whoever raised it may have been stopped before there was room.
  if (!isDiskFull(context.dataDir)) context.spawn(() => clearDiskTrouble(context));
  context.spawn(() => followQueue(bus, entries, signal, noticeChanges));
  context.spawn(() => repeat({ signal, wakeup }, async () => ({ afterMs: await claimSome() })));
}
