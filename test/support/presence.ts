import { onTestFinished } from "vitest";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { announcePresence, presentServices } from "#shared/store/presence.js";
import { until } from "./wait.js";

/** Announces services whose part the test plays itself. Gives the function that stops them. */
export async function standInFor(bus, { hash }, services = SERVICE_NAMES) {
  const over = new AbortController();
  const copies = services.map((service) => ({ service, instance: crypto.randomUUID(), port: 1, config_hash: hash }));
  const announced = Promise.all(copies.map((copy) => announcePresence(bus, copy, over.signal)));
  function stop() {
    over.abort();
    return announced;
  }
  onTestFinished(stop);
  await until("they are present", async () => {
    const present = await presentServices(bus);
    return copies.every((copy) => present.some(({ instance }) => instance === copy.instance));
  });
  return stop;
}
