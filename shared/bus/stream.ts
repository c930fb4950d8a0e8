import { randomUUID } from "node:crypto";
import { AckPolicy, type ConsumerConfig, DeliverPolicy, DiscardPolicy, nanos, RetentionPolicy } from "nats";
import { patient } from "#shared/base/patience.js";
import { encode } from "./codec.js";
import type { Bus } from "./connect.js";
import { apiCode, isAlreadyRemoved, STREAM_NOT_FOUND, Stalled } from "./errors.js";

/**
 * Streams are bounded by count and age, never by bytes: NATS reserves a byte limit on disk, and will not
 * open the stream again once the disk has less than that free.
 */
export interface StreamSpec {
  name: string;
  subjects: string[];
  /**
   * A queue keeps a message until it is acknowledged, and an inbox until it is purged: both refuse new ones when full.
   * A log drops its oldest. `objects` is the stream under an object store.
   */
  kind: "queue" | "inbox" | "log" | "objects";
  maxMessages: number;
  maxMessagesPerSubject?: number;
  maxAgeMs?: number;
  /** How long a message's id keeps a repeat out. Two minutes if unset. */
  duplicateWindowMs?: number;
  /** Refuses deletes and purges. */
  appendOnly?: boolean;
}

export interface StoredMessage {
  subject: string;
  sequence: number;
  data: Uint8Array;
}

const READ_BATCH = 500;
/** The server removes an idle reader by itself, so it does not matter if its deletion fails. */
const READER = {
  ack_policy: AckPolicy.None,
  mem_storage: true,
  num_replicas: 1,
  inactive_threshold: nanos(patient(30_000)),
};

function addReader(bus: Bus, stream: string, config: Partial<ConsumerConfig>) {
  return bus.startReader(() => bus.manager.consumers.add(stream, { ...READER, ...config }));
}

export function ensureStream(bus: Bus, spec: StreamSpec): Promise<void> {
  return bus.open(`stream ${spec.name}`, async () => {
    try {
      await matchReplicas(bus, spec.name);
    } catch (error) {
      if (apiCode(error) !== STREAM_NOT_FOUND) throw error;
      await bus.manager.streams.add({
        name: spec.name,
        subjects: spec.subjects,
        retention: spec.kind === "queue" ? RetentionPolicy.Workqueue : RetentionPolicy.Limits,
        discard: spec.kind === "log" ? DiscardPolicy.Old : DiscardPolicy.New,
        max_msgs: spec.maxMessages,
        max_msgs_per_subject: spec.maxMessagesPerSubject ?? -1,
        max_age: nanos(spec.maxAgeMs ?? 0),
        duplicate_window: nanos(spec.duplicateWindowMs ?? 0),
        deny_delete: spec.appendOnly ?? false,
        deny_purge: spec.appendOnly ?? false,
        num_replicas: bus.options.replicas,
        ...(spec.kind === "objects" && { allow_rollup_hdrs: true, allow_direct: true }),
      });
    }
  });
}

/** Only ever raises the count: a command run without the config must not thin out a cluster's copies. */
export async function matchReplicas(bus: Bus, stream: string): Promise<void> {
  const { config } = await bus.manager.streams.info(stream);
  if (config.num_replicas < bus.options.replicas) {
    await bus.manager.streams.update(stream, { num_replicas: bus.options.replicas });
  }
}

/** A changed time-out factor changes how long leases last. A command may have been run without the factor. */
export async function matchMaxAge(bus: Bus, stream: string, maxAgeMs: number): Promise<void> {
  if (!bus.options.wait) return;
  const { config } = await bus.manager.streams.info(stream);
  const max_age = nanos(maxAgeMs);
  if (config.max_age === max_age) return;
  await bus.manager.streams.update(stream, { max_age, duplicate_window: Math.min(max_age, nanos(120_000)) });
}

/** Stores bytes, or any other value as JSON. A repeat of `id` within two minutes is stored once. */
export async function publish(
  bus: Bus,
  spec: StreamSpec,
  subject: string,
  body: unknown,
  id: string = randomUUID(),
): Promise<number> {
  await ensureStream(bus, spec);
  const data = body instanceof Uint8Array ? body : encode(body);
  const ack = await bus.persist(() => bus.js.publish(subject, data, { msgID: id }));
  return ack.seq;
}

export async function streamState(bus: Bus, spec: StreamSpec) {
  await ensureStream(bus, spec);
  const { state } = await bus.persist(() => bus.manager.streams.info(spec.name));
  return { messages: state.messages, firstSequence: state.first_seq, lastSequence: state.last_seq };
}

export interface ReadRange {
  subject?: string | undefined;
  fromSequence?: number | undefined;
  limit?: number | undefined;
}

/** Reads a log without consuming it, oldest first. */
export async function readStream(bus: Bus, spec: StreamSpec, range: ReadRange = {}): Promise<StoredMessage[]> {
  await ensureStream(bus, spec);
  return readMessages(bus, spec.name, range);
}

/** The last `limit` messages of a log, or of one subject in it, newest first. */
export async function readLatest(bus: Bus, spec: StreamSpec, limit: number, subject?: string) {
  const { firstSequence, lastSequence, messages } = await streamState(bus, spec);
  if (messages === 0) return [];
  // Other subjects, and a limit per subject, leave holes, so the window widens until it holds enough.
  for (let span = limit; ; span *= 4) {
    const fromSequence = Math.max(firstSequence, lastSequence - span + 1);
    const found = await readMessages(bus, spec.name, { fromSequence, subject });
    if (found.length >= limit || fromSequence === firstSequence) return found.reverse().slice(0, limit);
  }
}

/** Counts on the server, and reads nothing. `sinceMs` is by the server's clock. */
export async function countMessages(bus: Bus, spec: StreamSpec, subject: string, sinceMs = 0): Promise<number> {
  await ensureStream(bus, spec);
  const { name, num_pending } = await bus.persist(() =>
    addReader(bus, spec.name, {
      deliver_policy: DeliverPolicy.StartTime,
      opt_start_time: new Date(sinceMs).toISOString(),
      filter_subject: subject,
    }),
  );
  bus.manager.consumers.delete(spec.name, name).catch(() => {});
  return num_pending;
}

/** Reads no more than the stream holds at the start, however fast it is written. */
export function readMessages(bus: Bus, stream: string, range: ReadRange): Promise<StoredMessage[]> {
  return bus.persist(async () => {
    const info = await addReader(bus, stream, {
      deliver_policy: DeliverPolicy.StartSequence,
      opt_start_seq: range.fromSequence || 1,
      ...(range.subject && { filter_subject: range.subject }),
    });
    const found: StoredMessage[] = [];
    const limit = Math.min(range.limit ?? info.num_pending, info.num_pending);
    let pending = info.num_pending;
    const consumer = bus.js.consumers.getPullConsumerFor(info);
    while (pending > 0 && found.length < limit) {
      const before = found.length;
      const max_messages = Math.min(pending, READ_BATCH, limit - found.length);
      for await (const message of await consumer.fetch({ max_messages, expires: patient(2000) })) {
        // Deliveries are lost with a connection, also one that comes back at once.
        if (message.info.deliverySequence !== found.length + 1) throw new Stalled();
        found.push({ subject: message.subject, sequence: message.seq, data: message.data });
        pending = message.info.pending;
        if (pending === 0) break;
      }
      if (found.length > before) continue;
      // Either the rest was removed since it was counted, or deliveries were lost with the connection.
      const now = await consumer.info();
      if (now.delivered.consumer_seq !== found.length) throw new Stalled();
      pending = now.num_pending;
    }
    consumer.delete().catch(() => {});
    return found;
  });
}

export async function removeMessage(bus: Bus, stream: string, sequence: number): Promise<void> {
  await bus
    .persist(() => bus.manager.streams.deleteMessage(stream, sequence, false))
    .catch((error) => {
      if (!isAlreadyRemoved(error)) throw error;
    });
}

/**
 * Removes what a log holds on one subject. Only for a log that has no reader of several subjects: NATS 2.9 moves such a
 * reader to the end, past all that it has not been sent yet.
 */
export async function purgeSubject(bus: Bus, spec: StreamSpec, subject: string): Promise<void> {
  await ensureStream(bus, spec);
  await bus.persist(() => bus.manager.streams.purge(spec.name, { filter: subject }));
}

export async function subjectsIn(bus: Bus, stream: string, subjects_filter = ">"): Promise<string[]> {
  const { state } = await bus.persist(() => bus.manager.streams.info(stream, { subjects_filter }));
  return Object.keys(state.subjects ?? {});
}
