import { expect, it } from "vitest";
import { deferred } from "#shared/base/deferred.js";
import { asLeader, heldLeases, tryLease, withLease } from "#shared/bus/lease.js";
import { openBus } from "../../support/bus.js";
import { startNats } from "../../support/nats.js";
import { until } from "../../support/wait.js";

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

it("lets a leader whose work has run out hold no lease until it is needed again", async () => {
  const bus = await openBus(await startNats());
  const stop = new AbortController();
  const heldWhileWorking = [];
  const waits = [];
  async function work() {
    heldWhileWorking.push(await heldLeases(bus));
  }
  function untilNeeded() {
    waits.push(deferred());
    return waits.at(-1).promise;
  }
  const leading = asLeader(bus, { name: "chore", holder: "a", signal: stop.signal }, work, untilNeeded);
  await until("the work has run out", () => waits.length === 1);
  expect(await heldLeases(bus)).toEqual([]);
  waits[0].resolve();
  await until("it has run out again", () => waits.length === 2);
  expect(heldWhileWorking).toEqual([["chore"], ["chore"]]);
  stop.abort();
  waits[1].resolve();
  await leading;
});
