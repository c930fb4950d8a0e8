import type { Problem } from "#shared/base/problem.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { isClaimable } from "#shared/domain/task/lifecycle.js";
import { type PublicTask, publicTask } from "#shared/domain/task/public-task.js";
import { heldBackBy, type QueueEntry, queueEntryOf } from "#shared/domain/task/queue-entry.js";
import type { Task } from "#shared/domain/task/task.js";
import { isPaused } from "#shared/store/control.js";
import { readQueue } from "#shared/store/queue.js";
import { latestTasks } from "#shared/store/tasks.js";

/** Says why a task that is ready does not go on, and gives undefined for every other task. */
export type HoldBack = (entry: QueueEntry) => string | undefined;

/** `queue` saves a read where the caller has it. */
export async function readHoldBack(bus: Bus, { mode, limits }: Config, queue?: QueueEntry[]): Promise<HoldBack> {
  const [paused, entries] = await Promise.all([isPaused(bus), queue ?? readQueue(bus)]);
  const offers = entries.filter(({ state }) => state === "offered");
  const restraints = { mode, paused, maxOpenOffers: limits.maxOpenOffers };
  return (entry) => (isClaimable(entry) ? heldBackBy(entry, offers, restraints) : undefined);
}

/** The tasks as people see them: one that is held back gives that as its reason. */
async function presentTasks(bus: Bus, config: Config, tasks: Task[]): Promise<PublicTask[]> {
  if (!tasks.some(isClaimable)) return tasks.map(publicTask);
  // Open offers never hold back a person's task, and a long queue is slow to read.
  const needsQueue = tasks.some((task) => isClaimable(task) && task.source !== "person");
  const holdBack = await readHoldBack(bus, config, needsQueue ? undefined : []);
  return tasks.map((task) => ({ ...publicTask(task), reason: holdBack(queueEntryOf(task)) ?? task.reason }));
}

export async function presentTask(bus: Bus, config: Config, task: Task): Promise<PublicTask> {
  const [shown = publicTask(task)] = await presentTasks(bus, config, [task]);
  return shown;
}

/** Newest first. */
export async function listTasks(bus: Bus, config: Config, limit: number, onUnreadable?: (problem: Problem) => void) {
  return presentTasks(bus, config, await latestTasks(bus, limit, onUnreadable));
}
