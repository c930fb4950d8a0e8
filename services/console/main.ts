import { type ClockSource, systemClock } from "#shared/base/clock.js";
import { runService } from "#shared/runtime/run-service.js";

/** The owner's window: the dashboard and its HTTP API, notifications and the digest. */
export function start(clock: ClockSource = systemClock): Promise<number> {
  return runService({
    name: "console",
    clock,
    actors: [{ name: "desk", file: "dist/services/console/desk.actor.js" }],
  });
}
