import { type ClockSource, systemClock } from "#shared/base/clock.js";
import { runService } from "#shared/runtime/run-service.js";

/** Runs the steps of tasks' plans, in sandboxes and under their budgets. It judges nothing and pushes nothing. */
export function start(clock: ClockSource = systemClock): Promise<number> {
  return runService({
    name: "executor",
    clock,
    needsSandbox: true,
    // The name is a released label of metrics and logs.
    actors: [{ name: "nurturer", file: "dist/services/executor/executor.actor.js" }],
  });
}
