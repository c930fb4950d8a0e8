import { ifProblem } from "#shared/base/problem.js";
import { type NextRun, repeat } from "#shared/base/repeat.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import { countDeadLetters } from "#shared/bus/dead-letters.js";
import { asLeader } from "#shared/bus/lease.js";
import { isClaimable } from "#shared/domain/task/lifecycle.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { hasEnded, stageSchema, TASK_STATES, waitsForPerson } from "#shared/domain/task/task.js";
import { type ActorContext, serviceActor } from "#shared/runtime/service-actor.js";
import { followQueue, queueStore } from "#shared/store/queue.js";
import { movesFor, nextDueMs, queueRepairer, tidyUp } from "./reconcile.js";
import { CLUSTER_LOOK_MS, clusterWatcher } from "./watch-cluster.js";

/** While a task is held, or waits for something that has no time. */
const BUSY_PASS_MS = 1000;
const IDLE_PASS_MS = 10_000;
/** With no task open, only a dead planner's reservation is left to find. */
const EMPTY_PASS_MS = 30_000;
const SHORTEST_GAP_MS = 250;
const TIDY_EVERY_MS = 3_600_000;
const FIRST_TIDY_MS = 60_000;
/** Each ended task leaves a tombstone, which every reader of the queue has to pass. */
const CHANGES_BETWEEN_COMPACTIONS = 1000;

/** Moves on every task that no message will move: its holder died, its wait is over, or its queue entry is stale. */
async function reconcile(context: ActorContext): Promise<void> {
  const { bus, clock, log } = context;
  const over = new AbortController();
  const signal = AbortSignal.any([context.signal, over.signal]);
  const entries = new Map<string, QueueEntry>();
  const changed = new Wakeup();
  const repairSome = queueRepairer(context);
  const told = new Set<string>();
  let changes = 0;

  /** One unreadable record or refused write must not stop the rest. */
  async function guarded(work: Promise<unknown>): Promise<void> {
    await work.catch(
      ifProblem(({ message }) => {
        if (!told.has(message)) log.error(message);
        if (told.add(message).size > 1000) told.clear();
      }),
    );
  }

  async function moveTasksOn(): Promise<NextRun> {
    const queue = [...entries.values()];
    for (const move of movesFor({ ...context, signal }, queue)) await guarded(move);
    await pause(SHORTEST_GAP_MS, signal);
    const isBusy = queue.some(({ holder, waiting_for }) => holder || (waiting_for && !waitsForPerson({ waiting_for })));
    return { atMs: nextDueMs(queue), afterMs: isBusy ? BUSY_PASS_MS : queue.length > 0 ? IDLE_PASS_MS : EMPTY_PASS_MS };
  }

  const every = (firstMs: number, afterMs: number, work: () => Promise<unknown>) =>
    repeat({ signal, first: { afterMs: firstMs } }, () => guarded(work()).then(() => ({ afterMs })));

  try {
    await Promise.all([
      followQueue(bus, entries, signal, () => {
        changes++;
        changed.wake();
      }),
      repeat({ signal, clock, wakeup: changed }, moveTasksOn),
      every(1000, IDLE_PASS_MS, async () => {
        const queue = [...entries.values()];
        for (const work of repairSome(queue)) await guarded(work);
        setGauges(context, queue, await countDeadLetters(bus));
        if (changes < CHANGES_BETWEEN_COMPACTIONS) return;
        changes = 0;
        await queueStore(bus).compact();
      }),
      context.config.nats.replicas > 1 && every(CLUSTER_LOOK_MS, CLUSTER_LOOK_MS, clusterWatcher(context)),
      every(FIRST_TIDY_MS, TIDY_EVERY_MS, () => tidyUp(context)),
    ]);
  } finally {
    over.abort();
    // Only the leading copy reports, so that a sum over all copies is right.
    setGauges(context, [], 0);
  }
}

function setGauges({ metrics, clock }: ActorContext, queue: QueueEntry[], deadLetters: number): void {
  const nowMs = clock.now();
  metrics.set("nightkeep_dead_letters", {}, deadLetters);
  for (const state of TASK_STATES.filter((each) => !hasEnded(each))) {
    metrics.set("nightkeep_tasks", { state }, queue.filter((entry) => entry.state === state).length);
  }
  for (const stage of stageSchema.options) {
    const ready = queue.filter((entry) => entry.stage === stage && isClaimable(entry));
    const oldestMs = ready.reduce((oldest, { ready_at }) => Math.min(oldest, Date.parse(ready_at)), nowMs);
    metrics.set("nightkeep_queue_depth", { queue: stage }, ready.length);
    metrics.set("nightkeep_queue_age_seconds", { queue: stage }, Math.round((nowMs - oldestMs) / 1000));
  }
}

serviceActor(async (context) => {
  const { bus, instance, signal } = context;
  context.spawn(() =>
    asLeader(bus, { name: "reconciler", holder: instance, signal }, (leading) =>
      reconcile({ ...context, signal: leading }),
    ),
  );
});
