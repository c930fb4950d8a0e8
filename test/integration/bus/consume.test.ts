import { expect, it } from "vitest";
import { backlogOf, consume, consumeBatches } from "#shared/bus/consume.js";
import { latestDeadLetters } from "#shared/bus/dead-letters.js";
import { publish, readLatest, readStream } from "#shared/bus/stream.js";
import { counter, counterSchema, inBackground, openBus } from "../../support/bus.js";
import { startNats } from "../../support/nats.js";
import { until } from "../../support/wait.js";

const QUEUE = { name: "JOBS", subjects: ["job.*"], kind: "queue", maxMessages: 10 };
const WORKER = { stream: QUEUE, name: "worker" };
const log = { warn() {} };
const work = (bus, handle) =>
  inBackground((signal) => consume(bus, WORKER, { signal, log, schema: counterSchema }, handle));
const drained = (bus) => until("the queue is empty", async () => (await backlogOf(bus, WORKER)) === 0);
const numbers = (messages) => messages.map(({ data }) => JSON.parse(Buffer.from(data).toString()).n);

it("buries what cannot be read, retries a failure, and goes on", async () => {
  const bus = await openBus(await startNats());
  for (const body of [Buffer.from("{oops"), { v: 7 }, ...[1, 2].map(counter)]) await publish(bus, QUEUE, "job.a", body);
  const handlers = { 1: [() => Promise.reject(new Error("Once.")), () => {}], 2: [() => {}] };
  work(bus, async ({ n }) => handlers[n].shift()());
  await drained(bus);
  expect(Object.values(handlers).flat()).toEqual([]);
  expect(await latestDeadLetters(bus, 10)).toMatchObject([
    { consumer: "worker", subject: "job.a", reason: expect.stringContaining("format version 7") },
    { reason: expect.stringContaining("not JSON"), body_base64: btoa("{oops") },
  ]);
});

it("finishes the message in hand when it is stopped, and takes no other", async () => {
  const bus = await openBus(await startNats());
  for (const n of [1, 2]) await publish(bus, QUEUE, "job.a", counter(n));
  let finish;
  const worker = work(bus, () => new Promise((resolve) => (finish = resolve)));
  await until("it has one", () => finish);
  const stopping = worker.stop();
  finish();
  await stopping;
  const rest = [];
  work(bus, async ({ n }) => rest.push(n));
  await drained(bus);
  expect(rest).toEqual([2]);
});

it("takes messages in batches, and goes on after a restart of the server", async () => {
  const nats = await startNats();
  const bus = await openBus(nats);
  for (const n of [1, 2, 3]) await publish(bus, QUEUE, "job.a", counter(n));
  const batches = [];
  const handle = async (batch) => batches.push(numbers(batch));
  inBackground((signal) => consumeBatches(bus, WORKER, { signal, log, maxBatch: 2 }, handle));
  await drained(bus);
  expect(batches).toEqual([[1, 2], [3]]);
  await nats.restart();
  await publish(bus, QUEUE, "job.a", counter(4));
  await until("it has the new one", () => batches.flat().includes(4));
});

it("refuses more when a queue is full, while a log drops its oldest and stores a repeated id once", async () => {
  const bus = await openBus(await startNats());
  const LOG = { name: "LOG", subjects: ["log"], kind: "log", maxMessages: 3 };
  for (let n = 0; n < 10; n++) await publish(bus, QUEUE, "job.a", counter(n));
  await expect(publish(bus, QUEUE, "job.a", counter(10))).rejects.toThrow(/a stream or its disk is full/);
  expect(await backlogOf(bus, WORKER)).toBe(10);
  for (const n of [1, 2, 3, 4, 4]) await publish(bus, LOG, "log", counter(n), `id ${n}`);
  expect(numbers(await readStream(bus, LOG))).toEqual([2, 3, 4]);
  expect(numbers(await readLatest(bus, LOG, 2))).toEqual([4, 3]);
  await expect(publish(bus, LOG, "log", new Uint8Array(2 ** 21))).rejects.toThrow(/over its size limit/);
});
