// An actor that does what the test asks of it over HTTP.
import { once } from "node:events";
import { Problem } from "#shared/base/problem.js";
import { pause } from "#shared/base/wakeup.js";
import { serviceActor } from "#shared/runtime/service-actor.js";

serviceActor(async ({ log, bus, clock, signal, metrics, dataDir, cacheDir, instance, spawn, serve }) => {
  if (process.env.PROBE_REFUSES) throw new Problem("The probe cannot start.", "Unset PROBE_REFUSES.");
  spawn(async () => {
    await once(signal, "abort");
    await pause(100);
    log.info("Drained");
  });
  const actions = {
    "/about": () => ({ dataDir, cacheDir, instance, now: clock.now() }),
    "/crash": () => spawn(() => Promise.reject(new Error(`boom ${process.env.MODEL_KEY}`))),
    "/fail-in-outage": () =>
      spawn(async () => {
        while (bus.connected && !signal.aborted) await pause(10);
        throw new Error("lost NATS");
      }),
    "/leak": () => log.info({ task: "t1", env: process.env }, `key ${process.env.MODEL_KEY}`),
    "/nap": () => spawn(() => clock.sleep(3_600_000, signal).then(() => log.info("Woke"))),
    "/count"() {
      for (let signals = 0; signals < 5000; signals += 1) metrics.add("nightkeep_signals_total", { outcome: "passed" });
      for (const depth of [9, 4]) metrics.set("nightkeep_queue_depth", { queue: "executor" }, depth);
      for (const seconds of [2, 2])
        metrics.observe("nightkeep_step_duration_seconds", { action: "a", outcome: "done" }, seconds);
    },
  };
  await serve((request, response) => {
    if (request.url === "/echo") request.pipe(response);
    else response.end(JSON.stringify(actions[request.url]() ?? null));
  });
});
