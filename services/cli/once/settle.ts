import { pause } from "#shared/base/wakeup.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { offersSettled } from "#shared/store/offer-looks.js";
import { notificationsSettled } from "#shared/store/outbox.js";
import { plannerSettled } from "#shared/store/planner-requests.js";
import { readQueue } from "#shared/store/queue.js";
import { decisionsRevision } from "#shared/store/signals.js";
import { signalsSettled } from "#shared/store/signals-settled.js";
import { spareSettled } from "#shared/store/spare.js";
import { taskEventsRevision } from "#shared/store/task-events.js";
import { showProgress } from "../output.js";
import { queueRestTest } from "./resting.js";

const LOOK_EVERY_MS = 400;

/**
 * Waits until no service has anything left to do but wait. Services are asked in the order in which work flows. Work
 * also flows back, as when a failed task becomes a signal, so it takes two quiet rounds with nothing new in between.
 */
export async function settle(bus: Bus, config: Config, signal: AbortSignal): Promise<void> {
  const isQueueAtRest = queueRestTest(bus, config);
  const questions: Record<string, () => Promise<boolean>> = {
    "Checking repos and deciding signals": () => signalsSettled(bus, config, Date.now()),
    // Asked early as well, because each question to the planner costs it a round.
    "Working on tasks": async () => isQueueAtRest(await readQueue(bus), Date.now()),
    Planning: () => plannerSettled(bus, signal),
    "Spending spare quota": () => spareSettled(bus, config, Date.now()),
    "Looking at open offers": () => offersSettled(bus, config),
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
