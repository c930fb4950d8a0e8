import { onTestFinished } from "vitest";
import { z } from "zod";
import { connectBus, natsSettingsFrom } from "#shared/bus/connect.js";

export const counterSchema = z.object({ v: z.literal(1), n: z.number() });
export const counter = (n) => ({ v: 1, n });

export async function openBus(nats, options = {}) {
  const bus = await connectBus({ ...natsSettingsFrom(nats.env), name: "test", replicas: 1, wait: true, ...options });
  onTestFinished(() => bus.close());
  return bus;
}

/** Runs a loop until `stop()`, or the end of the test. */
export function inBackground(loop) {
  const controller = new AbortController();
  const done = loop(controller.signal);
  const stop = () => {
    controller.abort();
    return done;
  };
  onTestFinished(stop);
  return { stop };
}
