import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { BlobStore } from "#shared/bus/blobs.js";
import { RecordStore } from "#shared/bus/records.js";
import { counter, counterSchema, inBackground, openBus } from "../../support/bus.js";
import { startNats } from "../../support/nats.js";
import { until } from "../../support/wait.js";

const counters = (bus) => new RecordStore(bus, { name: "counters", schema: counterSchema });

it("counts every racing update once, through a restart of the server", async () => {
  const nats = await startNats();
  const stores = [counters(await openBus(nats)), counters(await openBus(nats))];
  let finished = 0;
  const racers = [...stores, ...stores].map(async (store) => {
    for (let turn = 0; turn < 25; turn++, finished++) await store.update("a", (old) => counter((old?.n ?? 0) + 1));
  });
  await until("some are stored", () => finished > 0);
  await nats.restart();
  await Promise.all(racers);
  expect(await stores[0].get("a")).toEqual(counter(100));
});

it("refuses a write that expects an old revision, also after a delete", async () => {
  const store = counters(await openBus(await startNats()));
  const first = await store.write("a", counter(1), 0);
  expect(await store.write("a", counter(2), 0)).toBeUndefined();
  await store.delete("a");
  expect(await store.write("a", counter(3), first)).toBeUndefined();
  expect(await store.all()).toEqual(new Map());
  await store.compact(0);
  expect(await store.keys()).toEqual([]);
});

it("tells a watcher and a reader of every write while tombstones are removed", async () => {
  const nats = await startNats();
  const [store, tidier] = [counters(await openBus(nats)), counters(await openBus(nats))];
  const keysOf = (prefix, length) => Array.from({ length }, (_, n) => `${prefix}-${n}`);
  const kept = keysOf("kept", 1500);
  await Promise.all(kept.map((key) => store.write(key, counter(1), 0)));
  await Promise.all(keysOf("gone", 500).map((key) => store.write(key, undefined, 0)));
  const told = new Set();
  inBackground((signal) => store.watch({ signal, onChange: (key, value) => value && told.add(key) }));
  await until("the watcher has caught up", () => told.size === kept.length);

  let isCompacting = true;
  const compacting = tidier.compact(0).finally(() => {
    isCompacting = false;
  });
  do {
    const added = keysOf(`added-${kept.length}`, 200);
    await Promise.all(added.map((key) => store.write(key, counter(1), 0)));
    kept.push(...added);
    expect((await store.all()).size).toBe(kept.length);
  } while (isCompacting);
  await compacting;
  await store.put("last", counter(1));
  await until("the last write is told", () => told.has("last"));
  expect(kept.filter((key) => !told.has(key))).toEqual([]);
  expect(await store.keys()).toHaveLength(kept.length + 1);
});

it("reads every record although the connection breaks in mid-read", async () => {
  const nats = await startNats();
  const writer = counters(await openBus(nats));
  await Promise.all(Array.from({ length: 1200 }, (_, n) => writer.write(`k${n}`, counter(n), 0)));
  let isCut = false;
  const proxy = createServer((client) => {
    const server = connect(nats.port, "127.0.0.1").on("error", () => {});
    client.on("error", () => {}).pipe(server);
    server.on("data", (bytes) => {
      const at = isCut ? -1 : bytes.indexOf("MSG $KV.nightkeep_counters.k100 ");
      if (at < 0) return void client.write(bytes);
      isCut = true;
      client.end(bytes.subarray(0, at));
      server.destroy();
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const reader = counters(await openBus({ env: { NATS_URL: `nats://127.0.0.1:${proxy.address().port}` } }));
  expect([(await reader.all()).size, isCut]).toEqual([1200, true]);
});

it("takes any text as a key", async () => {
  const store = counters(await openBus(await startNats()));
  const generated = fc.sample(fc.string({ unit: "grapheme" }), { seed: 1, numRuns: 60 });
  const keys = [...new Set(["", "=", "=3d", "a.b", "*", ">", "a b", "/", "_kv", ...generated])];
  for (const [index, key] of keys.entries()) await store.put(key, counter(index));
  expect(await store.all()).toEqual(new Map(keys.map((key, index) => [key, counter(index)])));
});

it("refuses a record of a newer format by name, leaves it as it is, and still lists the others", async () => {
  const bus = await openBus(await startNats());
  const newer = new RecordStore(bus, { name: "counters", schema: z.unknown() });
  await newer.put("future", { v: 2, count: "many" });
  const store = counters(bus);
  await store.put("present", counter(1));
  const refusal = /"future" in nightkeep_counters has format version 2/;
  await expect(store.put("future", counter(0))).rejects.toThrow(refusal);
  await expect(store.delete("future")).rejects.toThrow(refusal);
  const unreadable = [];
  expect([...(await store.all((problem) => unreadable.push(problem.message))).keys()]).toEqual(["present"]);
  expect(unreadable).toEqual([expect.stringMatching(refusal)]);
  expect(await newer.get("future")).toEqual({ v: 2, count: "many" });
});

it("keeps a watch going through a restart of the server", async () => {
  const nats = await startNats();
  const store = counters(await openBus(nats));
  await store.put("a", counter(1));
  const seen = new Map();
  inBackground((signal) => store.watch({ signal, onChange: (key, value) => seen.set(key, value) }));
  await until("the first value is told", () => seen.has("a"));
  await nats.restart();
  await store.delete("a");
  await store.put("b", counter(2));
  await until("the change is told", () => seen.has("b"));
  expect(Object.fromEntries(seen)).toStrictEqual({ a: undefined, b: counter(2) });
});

it("stores blobs larger than a message through a restart, and leaves nothing of a deleted one", async () => {
  const nats = await startNats();
  const bus = await openBus(nats);
  const blobs = new BlobStore(bus, { name: "files" });
  const bytes = randomBytes(3 * 2 ** 20);
  await blobs.put("a/é 図", bytes);
  await nats.kill();
  await until("the loss is noticed", () => !bus.connected);
  const reading = blobs.get("a/é 図");
  await nats.restart();
  expect(bytes.equals(await reading)).toBe(true);
  expect(await blobs.names()).toEqual(["a/é 図"]);
  await blobs.delete("a/é 図");
  await blobs.delete("never stored");
  expect(await blobs.get("a/é 図")).toBeUndefined();
  expect((await bus.manager.streams.info("OBJ_nightkeep_files")).state.messages).toBe(0);
});

it("ends a read of all records while they are being written, and misses none", async () => {
  const nats = await startNats();
  const [store, writer] = [counters(await openBus(nats)), counters(await openBus(nats))];
  const keys = Array.from({ length: 600 }, (_, n) => `key ${n}`);
  await Promise.all(keys.map((key) => store.put(key, counter(0))));
  const stops = keys.slice(-40).map((key) =>
    inBackground(async (signal) => {
      for (let n = 1; !signal.aborted; n++) await writer.put(key, counter(n));
    }),
  );
  for (let reads = 0; reads < 5; reads++) expect([...(await store.all()).keys()].sort()).toEqual(keys.toSorted());
  await Promise.all(stops.map(({ stop }) => stop()));
});
