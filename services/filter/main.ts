import { type ClockSource, systemClock } from "#shared/base/clock.js";
import { runService } from "#shared/runtime/run-service.js";

/** Decides which signals reach the planner, by rules alone. */
export function start(clock: ClockSource = systemClock): Promise<number> {
  return runService({
    name: "filter",
    clock,
    actors: [{ name: "decider", file: "dist/services/filter/decider.actor.js" }],
  });
}
