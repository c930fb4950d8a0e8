import { type ClockSource, systemClock } from "#shared/base/clock.js";
import { runService } from "#shared/runtime/run-service.js";

/** The owner's window: the dashboard and its HTTP API, notifications and the digest. */
export function start(clock: ClockSource = systemClock): Promise<number> {
  return runService({
    name: "console",
    clock,
    actors: [
      // The name is a label value of the metrics, so it stays as released.
      { name: "desk", file: "dist/services/console/http.actor.js" },
      { name: "notifier", file: "dist/services/console/notifier.actor.js" },
    ],
  });
}
