import { type ClockSource, systemClock } from "#shared/base/clock.js";
import { runService } from "#shared/runtime/run-service.js";

/** Turns signals, routines and backlog into tasks, by the cheapest means that will do. It never commits. */
export function start(clock: ClockSource = systemClock): Promise<number> {
  return runService({
    name: "planner",
    clock,
    actors: [
      { name: "observer", file: "dist/services/planner/observer.actor.js" },
      { name: "reconciler", file: "dist/services/planner/reconciler.actor.js" },
    ],
  });
}
