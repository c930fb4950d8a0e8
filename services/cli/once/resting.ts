import { type HoldBack, readHoldBack } from "#shared/app/listing.js";
import { isProblem } from "#shared/base/problem.js";
import { readLedger } from "#shared/budget/ledger.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { checkClaimsCanFit, routesLeft, taskClaims } from "#shared/config/spending.js";
import { shortfall } from "#shared/domain/ledger.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { Task } from "#shared/domain/task/task.js";
import { providerBlock } from "#shared/store/providers.js";
import { getTasks } from "#shared/store/tasks.js";

/** A wait that ends this soon is waited for. */
const SHORT_WAIT_MS = 30_000;
/** A provider that asks for one short wait after another must not keep the run alive for ever. */
const MAX_WAITED_MS = 120_000;

/** Gives a test of whether no task in the queue can move without a person, or a long wait. */
export function queueRestTest(bus: Bus, config: Config): (queue: QueueEntry[], nowMs: number) => Promise<boolean> {
  const waits = new Map<string, { until: string; totalMs: number }>();

  function isDueSoon({ id, wake_at, expires_at }: QueueEntry, nowMs: number): boolean {
    const until = wake_at ?? expires_at;
    const leftMs = until === null ? Number.POSITIVE_INFINITY : Date.parse(until) - nowMs;
    if (until === null || leftMs > SHORT_WAIT_MS) return false;
    const earlier = waits.get(id);
    const totalMs = (earlier?.totalMs ?? 0) + (earlier?.until === until ? 0 : Math.max(0, leftMs));
    waits.set(id, { until, totalMs });
    return leftMs <= 0 || totalMs <= MAX_WAITED_MS;
  }

  function isAtRest(entry: QueueEntry, holdBack: HoldBack, nowMs: number): boolean {
    if (entry.holder !== null || isDueSoon(entry, nowMs)) return false;
    return ["offered", "waiting"].includes(entry.state) || entry.wake_at !== null || holdBack(entry) !== undefined;
  }

  return async (queue, nowMs) => {
    const holdBack = await readHoldBack(bus, config, queue);
    if (!queue.every((entry) => isAtRest(entry, holdBack, nowMs))) return false;
    const parked = queue.filter(
      ({ waiting_for: cause, wake_at }) => cause === "budget" || (cause === "provider" && !wake_at),
    );
    for (const task of await getTasks(
      bus,
      parked.map(({ id }) => id),
    )) {
      if (!(await isStillBlocked(bus, config, task, nowMs))) return false;
    }
    return true;
  };
}

/** False where the reconciler is about to wake the task: its cause is gone, or the config no longer serves it. */
async function isStillBlocked(bus: Bus, config: Config, task: Task, nowMs: number): Promise<boolean> {
  try {
    if (task.waiting_for === "provider") {
      const blocks = routesLeft(config, task).map(({ provider }) => providerBlock(bus, provider.name, nowMs));
      return (await Promise.all(blocks)).some(Boolean);
    }
    const claims = taskClaims(config, task, nowMs);
    checkClaimsCanFit(claims);
    const ledger = await readLedger(bus);
    return Object.keys(ledger.reservations).length === 0 && shortfall(ledger, claims, nowMs) !== undefined;
  } catch (error) {
    if (isProblem(error)) return false;
    throw error;
  }
}
