import { type ClockSource, systemClock } from "#shared/base/clock.js";
import { runService } from "#shared/runtime/run-service.js";

/** The only judge, and the only service that pushes: it checks heads, verifies candidates and looks after offers. */
export function start(clock: ClockSource = systemClock): Promise<number> {
  return runService({
    name: "verifier",
    clock,
    needsSandbox: true,
    actors: [
      { name: "judge", file: "dist/services/verifier/judge.actor.js" },
      { name: "publisher", file: "dist/services/verifier/publisher.actor.js" },
    ],
  });
}
