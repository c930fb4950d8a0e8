import { expect, it } from "vitest";
import { heldLeases, tryLease, withLease } from "../../../shared/bus/lease.js";
import { openBus } from "../../support/bus.js";
import { startNats } from "../../support/nats.js";

it("gives a lease to one of many, keeps it through a restart of the server, and frees it on release", async () => {
  const nats = await startNats();
  const bus = await openBus(nats);
  const winners = (await Promise.all([..."abcdef"].map((holder) => tryLease(bus, "slot", holder)))).filter(Boolean);
  expect(winners).toHaveLength(1);
  await nats.restart();
  expect(await heldLeases(bus)).toEqual(["slot"]);
  await winners[0].release();
  const request = { name: "slot", holder: "g", signal: new AbortController().signal };
  await expect(withLease(bus, request, () => Promise.reject(new Error("Broken.")))).rejects.toThrow("Broken.");
  expect(await heldLeases(bus)).toEqual([]);
});
