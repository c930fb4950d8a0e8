import { AckPolicy, type Consumer, type JsMsg, nanos } from "nats";
import type { z } from "zod";
import { messageOf } from "#shared/base/problem.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import { decode } from "./codec.js";
import type { Bus } from "./connect.js";
import { bury } from "./dead-letters.js";
import { ensureStream, type StoredMessage, type StreamSpec } from "./stream.js";

/** A handler that throws is retried. */
export type Verdict =
  | { kind: "done" }
  /** Delivered again after a growing pause, and buried after too many tries. */
  | { kind: "retry"; reason: string }
  /** Handled again after a short wait, at no cost in tries. It keeps its place, so park long waits in a store. */
  | { kind: "defer"; delayMs: number }
  /** Buried at once. */
  | { kind: "reject"; reason: string };
export const DONE: Verdict = { kind: "done" };

export interface ConsumerSpec {
  stream: StreamSpec;
  /** Durable. The copies of a service share it, and each message goes to one of them. */
  name: string;
  subject?: string;
  /** Unacknowledged messages over all copies. */
  maxPending?: number;
}

export interface Consuming {
  signal: AbortSignal;
  log: { warn(fields: object, message: string): void };
}

export interface Delivery extends StoredMessage {
  /** When the server stored it, in real time. */
  storedAtMs: number;
}

const ACK_WAIT_MS = 12_000;
const MAX_DELIVERIES = 12;

/** Hands each message to `handle`, `concurrency` at a time, until the signal aborts. */
export async function consume<T>(
  bus: Bus,
  spec: ConsumerSpec,
  options: Consuming & { schema: z.ZodType<T>; concurrency?: number },
  handle: (value: T, delivery: Delivery) => Promise<Verdict>,
): Promise<void> {
  const consumer = await openConsumer(bus, spec);
  const running = new Set<Promise<void>>();
  async function parseAndHandle([delivery]: Delivery[]): Promise<Verdict> {
    if (!delivery) return DONE;
    let value: T;
    try {
      value = decode(options.schema, delivery.data, `The message on ${delivery.subject}`);
    } catch (error) {
      return { kind: "reject", reason: messageOf(error) };
    }
    return handle(value, delivery);
  }
  while (!options.signal.aborted) {
    if (running.size >= (options.concurrency ?? 1)) await Promise.race(running);
    const messages = await pull(bus, consumer, 1, longPullMs(bus), options.signal);
    if (messages.length === 0) continue;
    const work: Promise<void> = settle(bus, spec, options, messages, parseAndHandle).finally(() =>
      running.delete(work),
    );
    running.add(work);
  }
  await Promise.all(running);
}

/** Hands over whatever is waiting, up to `maxBatch` raw messages at once. One verdict covers the batch. */
export async function consumeBatches(
  bus: Bus,
  spec: ConsumerSpec,
  options: Consuming & { maxBatch: number },
  handle: (deliveries: Delivery[]) => Promise<Verdict>,
): Promise<void> {
  const consumer = await openConsumer(bus, spec);
  while (!options.signal.aborted) {
    const [first] = await pull(bus, consumer, 1, longPullMs(bus), options.signal);
    if (!first) continue;
    // A message that keeps coming back goes alone, so that it cannot take its neighbours to the dead letters.
    const more = first.info.redeliveryCount > 3 ? 0 : Math.min(first.info.pending, options.maxBatch - 1);
    const rest = more > 0 ? await pull(bus, consumer, more, 1000, options.signal) : [];
    await settle(bus, spec, options, [first, ...rest], handle);
  }
}

/** Messages that the consumer has not finished with. */
export async function backlogOf(bus: Bus, spec: ConsumerSpec): Promise<number> {
  const consumer = await openConsumer(bus, spec);
  const info = await bus.persist(() => consumer.info());
  return info.num_pending + info.num_ack_pending;
}

async function openConsumer(bus: Bus, spec: ConsumerSpec): Promise<Consumer> {
  await ensureStream(bus, spec.stream);
  return bus.open(`consumer ${spec.stream.name} ${spec.name}`, async () => {
    await bus.manager.consumers.add(spec.stream.name, {
      durable_name: spec.name,
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(ACK_WAIT_MS),
      max_ack_pending: spec.maxPending ?? 10_000,
      ...(spec.subject && { filter_subject: spec.subject }),
    });
    return bus.js.consumers.get(spec.stream.name, spec.name);
  });
}

/** The client asks for a heartbeat half way through a pull. */
const longPullMs = (bus: Bus) => 2 * bus.silenceMs;

/** Asks for no more than can be handled now: the timer of a prefetched message runs while it waits. */
async function pull(bus: Bus, consumer: Consumer, count: number, expires: number, signal: AbortSignal) {
  const found: JsMsg[] = [];
  if (signal.aborted) return found;
  const messages = await bus.persist(() => consumer.fetch({ max_messages: count, expires }));
  const over = new Wakeup();
  const undo = bus.onReconnect(over.wake);
  void over.wait(expires + 5000, signal).then(() => messages.stop());
  try {
    for await (const message of messages) found.push(message);
  } catch (error) {
    // Missed heartbeats and changes of leader end a pull; the next one finds the consumer again.
    if (bus.nats.isClosed()) throw error;
    await pause(250, signal);
  } finally {
    undo();
    over.wake();
  }
  return found;
}

async function settle(
  bus: Bus,
  spec: ConsumerSpec,
  { signal, log }: Consuming,
  messages: JsMsg[],
  handle: (deliveries: Delivery[]) => Promise<Verdict>,
): Promise<void> {
  const tries = Math.min(...messages.map((message) => message.info.redeliveryCount));
  const deliveries = messages.map((message) => ({
    subject: message.subject,
    sequence: message.seq,
    data: message.data,
    storedAtMs: message.info.timestampNanos / 1e6,
  }));
  const keepAlive = setInterval(() => {
    if (bus.connected) for (const message of messages) message.working();
  }, ACK_WAIT_MS / 3);
  const attempt = () => handle(deliveries).catch((error): Verdict => ({ kind: "retry", reason: messageOf(error) }));
  try {
    let verdict: Verdict =
      tries > MAX_DELIVERIES ? { kind: "reject", reason: "Its handler died at every delivery." } : await attempt();
    while (verdict.kind === "defer") {
      await pause(verdict.delayMs, signal);
      verdict = signal.aborted ? { kind: "retry", reason: "The service is stopping." } : await attempt();
    }
    if (verdict.kind === "retry" && (tries < MAX_DELIVERIES || signal.aborted)) {
      if (!signal.aborted) log.warn({ consumer: spec.name, tries }, `A message will be retried: ${verdict.reason}`);
      for (const message of messages) message.nak(signal.aborted ? undefined : Math.min(250 * 2 ** tries, 60_000));
      return;
    }
    if (verdict.kind !== "done") {
      log.warn({ consumer: spec.name }, `A message went to the dead letters: ${verdict.reason}`);
      for (const delivery of deliveries) await bury(bus, spec.name, delivery, verdict.reason);
    }
    for (const message of messages) message.ack();
  } catch (error) {
    log.warn({ consumer: spec.name }, `A message was left for redelivery: ${messageOf(error)}`);
  } finally {
    clearInterval(keepAlive);
  }
}
