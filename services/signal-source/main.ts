import { type ClockSource, systemClock } from "#shared/base/clock.js";
import { runService } from "#shared/runtime/run-service.js";

/** Turns what happens in repos, tasks, sessions and the calendar into signals. */
export function start(clock: ClockSource = systemClock): Promise<number> {
  return runService({
    name: "signal-source",
    clock,
    // One thread, since all of these only wait and each thread costs memory.
    actors: [{ name: "watcher", file: "dist/services/signal-source/watcher.actor.js" }],
  });
}
