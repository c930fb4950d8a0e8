import type { Bus } from "#shared/bus/connect.js";
import { backlogOf } from "#shared/bus/consume.js";
import type { Config } from "#shared/config/config.js";
import { namesOf } from "#shared/config/lookup.js";
import { reposSettled } from "./repos.js";
import { sessionsSettled } from "./sessions.js";
import { filterProgress } from "./signals.js";
import { taskEventConsumer } from "./task-events.js";

export const FAILED_TASKS = taskEventConsumer("failed-tasks", "failed");

/**
 * Whether signal-source, once it is ready, and the filter have nothing left to do but wait. They are asked in the order
 * in which work flows, so that none slips through between two questions: ask the planner and the tasks after this.
 */
export async function signalsSettled(bus: Bus, config: Config, nowMs: number): Promise<boolean> {
  return (
    (await reposSettled(bus, namesOf(config.repos))) &&
    (await backlogOf(bus, FAILED_TASKS)) === 0 &&
    (await sessionsSettled(bus, config.signals, nowMs)) &&
    (await filterProgress(bus, nowMs)).settled
  );
}
