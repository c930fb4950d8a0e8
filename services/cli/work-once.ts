import { buildDigest, type Digest } from "#shared/app/digest.js";
import { readStatus } from "#shared/app/status.js";
import { type HoldBack, readHoldBack } from "#shared/app/tasks.js";
import { ifProblem } from "#shared/base/problem.js";
import { pause } from "#shared/base/wakeup.js";
import { readLedger } from "#shared/budget/ledger.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { checkClaimsCanFit, routesLeft, taskClaims } from "#shared/config/spending.js";
import { shortfall } from "#shared/domain/ledger.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { Task } from "#shared/domain/task/task.js";
import { botsSettled, offersSettled } from "#shared/store/followed-offers.js";
import { notificationsSettled } from "#shared/store/outbox.js";
import { plannerSettled } from "#shared/store/planner-requests.js";
import { providerBlock } from "#shared/store/providers.js";
import { readQueue } from "#shared/store/queue.js";
import { decisionsRevision } from "#shared/store/signals.js";
import { signalsSettled } from "#shared/store/signals-settled.js";
import { spareSettled } from "#shared/store/spare.js";
import { taskEventsRevision } from "#shared/store/task-events.js";
import { changeTask, getTasks } from "#shared/store/tasks.js";
import { EXIT, showProgress } from "./output.js";

/** Works until only waiting is left. `startedAtMs` is from before the services started. */
export async function workOnce(bus: Bus, config: Config, startedAtMs: number, signal: AbortSignal) {
  // Whoever runs this again has probably mended the outage, and should not have to sit out the back-off.
  for (const { id } of await setBackTasks(bus)) await changeTask(bus, id, { type: "wake" }, Date.now());
  await settle(bus, config, signal);
  const digest = await buildDigest(bus, config, Date.now(), { sinceMs: startedAtMs });
  return { digest, exitCode: await exitCodeOf(bus, config, digest) };
}

/** The tasks that sleep because their provider or remote could not be reached. */
async function setBackTasks(bus: Bus): Promise<Task[]> {
  const asleep = (await readQueue(bus)).filter(({ wake_at }) => wake_at !== null).map(({ id }) => id);
  return (await getTasks(bus, asleep)).filter(({ setbacks }) => setbacks > 0);
}

async function exitCodeOf(bus: Bus, config: Config, { failed, waiting, troubles }: Digest): Promise<number> {
  const { repos, queue } = await readStatus(bus, config, Date.now());
  const hadOutage = repos.some(({ unreachable }) => unreachable) || (await setBackTasks(bus)).length > 0;
  if (failed.length > 0 || hadOutage) return EXIT.failed;
  // Holding tasks back is all that observe mode is asked to do.
  const isHeldUp = queue.held_back > 0 && config.mode === "work";
  return waiting.length > 0 || troubles.length > 0 || isHeldUp ? EXIT.personNeeded : EXIT.ok;
}

/** A wait that ends this soon is waited for. */
const SHORT_WAIT_MS = 30_000;
/** A provider that asks for one short wait after another must not keep the run alive for ever. */
const MAX_WAITED_MS = 120_000;

/** Gives a test of whether no task in the queue can move without a person, or a long wait. */
function queueRestTest(bus: Bus, config: Config): (queue: QueueEntry[], nowMs: number) => Promise<boolean> {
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
    const ids = parked.map(({ id }) => id);
    for (const task of await getTasks(bus, ids)) {
      if (!(await isStillBlocked(bus, config, task, nowMs).catch(ifProblem(() => false)))) return false;
    }
    return true;
  };
}

/** False where the reconciler is about to wake the task: its cause is gone. Throws if the config no longer serves it. */
async function isStillBlocked(bus: Bus, config: Config, task: Task, nowMs: number): Promise<boolean> {
  if (task.waiting_for === "provider") {
    const blocks = routesLeft(config, task).map(({ provider, model }) =>
      providerBlock(bus, provider.name, nowMs, model),
    );
    return (await Promise.all(blocks)).some(Boolean);
  }
  const claims = taskClaims(config, task, nowMs);
  checkClaimsCanFit(claims);
  const ledger = await readLedger(bus);
  return Object.keys(ledger.reservations).length === 0 && shortfall(ledger, claims, nowMs) !== undefined;
}

const LOOK_EVERY_MS = 400;

/**
 * Waits until no service has anything left to do but wait. Services are asked in the order in which work flows. Work
 * also flows back, as when a failed task becomes a signal, so it takes two quiet rounds with nothing new in between.
 */
async function settle(bus: Bus, config: Config, signal: AbortSignal): Promise<void> {
  const isQueueAtRest = queueRestTest(bus, config);
  const questions: Record<string, () => Promise<boolean>> = {
    "Checking repos and deciding signals": () => signalsSettled(bus, config, Date.now()),
    // Asked early as well, because each question to the planner costs it a round.
    "Working on tasks": async () => isQueueAtRest(await readQueue(bus), Date.now()),
    Planning: () => plannerSettled(bus, signal),
    "Spending spare quota": () => spareSettled(bus, config, Date.now()),
    "Looking at open offers": () => offersSettled(bus, config),
    "Checking bots' pull requests": () => botsSettled(bus, config),
    "Sending notifications": () => notificationsSettled(bus, config, Date.now()),
  };

  /** Undefined while there is work. */
  async function quietPicture(): Promise<string | undefined> {
    for (const [activity, isDone] of Object.entries(questions)) {
      if (await isDone()) continue;
      showProgress(activity);
      return undefined;
    }
    const queue = await readQueue(bus);
    if (!(await isQueueAtRest(queue, Date.now()))) return undefined;
    const versionOf = ({ id, revision }: QueueEntry) => `${id}:${revision}`;
    return [await taskEventsRevision(bus), await decisionsRevision(bus), ...queue.map(versionOf).sort()].join();
  }

  for (let previous: string | undefined; ; ) {
    signal.throwIfAborted();
    const picture = await quietPicture();
    if (picture !== undefined && picture === previous) return;
    previous = picture;
    if (picture === undefined) await pause(LOOK_EVERY_MS, signal);
  }
}
