import { AckPolicy, type Consumer, type JsMsg, nanos } from "nats";
import type { z } from "zod";
import { patient } from "#shared/base/patience.js";
import { isProblem, messageOf, orProblem } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import { decode } from "./codec.js";
import type { Bus } from "./connect.js";
import { bury } from "./dead-letters.js";
import { apiCode, CONSUMER_DIFFERS } from "./errors.js";
import { ensureStream, type StoredMessage, type StreamSpec } from "./stream.js";

export interface ConsumerSpec {
  stream: StreamSpec;
  /** Durable. The copies of a service share it, and each message goes to one of them. */
  name: string;
  subject?: string;
}

export interface Consuming {
  signal: AbortSignal;
  log: { warn(fields: object, message: string): void };
}

const ACK_WAIT_MS = patient(12_000);
const MAX_DELIVERIES = 12;

/** Hands each message to `handle`, until the signal aborts. One that cannot be read is buried at once. */
export function consume<T>(
  bus: Bus,
  spec: ConsumerSpec,
  { schema, ...options }: Consuming & { schema: z.ZodType<T> },
  handle: (value: T) => Promise<void>,
): Promise<void> {
  return consumeBatches(bus, spec, { ...options, maxBatch: 1 }, async (messages) => {
    for (const message of messages) {
      const value = orProblem(() => decode(schema, message.data, `The message on ${message.subject}`));
      await (isProblem(value) ? buryAll(bus, spec, options, [message], value.message) : handle(value));
    }
  });
}

/**
 * Hands over whatever is waiting, up to `maxBatch` raw messages at once. If `handle` throws, they are delivered again
 * after a growing pause, and buried after too many tries.
 */
export async function consumeBatches(
  bus: Bus,
  spec: ConsumerSpec,
  options: Consuming & { maxBatch: number },
  handle: (messages: StoredMessage[]) => Promise<void>,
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
    const ack_wait = nanos(ACK_WAIT_MS);
    try {
      await bus.manager.consumers.add(spec.stream.name, {
        durable_name: spec.name,
        ack_policy: AckPolicy.Explicit,
        ack_wait,
        max_ack_pending: 10_000,
        ...(spec.subject && { filter_subject: spec.subject }),
      });
    } catch (error) {
      // It was made under another time-out factor.
      if (apiCode(error) !== CONSUMER_DIFFERS) throw error;
      if (bus.options.wait) await bus.manager.consumers.update(spec.stream.name, spec.name, { ack_wait });
    }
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
  consuming: Consuming,
  messages: JsMsg[],
  handle: (messages: StoredMessage[]) => Promise<void>,
): Promise<void> {
  const { signal, log } = consuming;
  const tries = Math.min(...messages.map((message) => message.info.redeliveryCount));
  const stored = messages.map(({ subject, seq, data }) => ({ subject, sequence: seq, data }));
  const settled = new AbortController();
  const keepAlive = { afterMs: ACK_WAIT_MS / 3 };
  void repeat({ signal: settled.signal, first: keepAlive }, () => {
    if (bus.connected) for (const message of messages) message.working();
    return keepAlive;
  });
  try {
    const failure =
      tries > MAX_DELIVERIES
        ? "Its handler died at every delivery."
        : await handle(stored).then(() => undefined, messageOf);
    if (failure !== undefined && (tries < MAX_DELIVERIES || (tries === MAX_DELIVERIES && signal.aborted))) {
      if (!signal.aborted) log.warn({ consumer: spec.name, tries }, `A message will be retried: ${failure}`);
      for (const message of messages) message.nak(signal.aborted ? undefined : Math.min(250 * 2 ** tries, 60_000));
      return;
    }
    if (failure !== undefined) await buryAll(bus, spec, consuming, stored, failure);
    for (const message of messages) message.ack();
  } catch (error) {
    log.warn({ consumer: spec.name }, `A message was left for redelivery: ${messageOf(error)}`);
  } finally {
    settled.abort();
  }
}

async function buryAll(
  bus: Bus,
  { name }: ConsumerSpec,
  { log }: Consuming,
  messages: StoredMessage[],
  reason: string,
) {
  log.warn({ consumer: name }, `A message went to the dead letters: ${reason}`);
  for (const message of messages) await bury(bus, name, message, reason);
}
