import { randomUUID } from "node:crypto";
import { consumerOpts, headers, type KV } from "nats";
import type { z } from "zod";
import { isProblem, orProblem, type Problem } from "#shared/base/problem.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import { decode, encode, hasUnknownFields, knownPartOf, parseJson, withUnknownFields } from "./codec.js";
import { type Bus, REQUEST_MS } from "./connect.js";
import { isConflict } from "./errors.js";
import { matchMaxAge, matchReplicas, readMessages, removeMessage, subjectsIn } from "./stream.js";

export interface BucketSpec<T> {
  /** Lower case; the bucket is `nightkeep_<name>`. */
  name: string;
  schema: z.ZodType<T>;
  /** The server drops a record this long after its last write. Watchers are not told. */
  ttlMs?: number;
}

/** `revision` is what a write must expect. It is 0, or a tombstone's, where there is no value. */
export interface Stored<T> {
  value: T | undefined;
  revision: number;
}

export interface Watch<T> {
  signal: AbortSignal;
  /** One key; all of them when left out. */
  key?: string;
  /** Leaves out the values that exist already. */
  updatesOnly?: boolean;
  /** `value` is undefined for a delete. */
  onChange(key: string, value: T | undefined): void;
  /** The watch (re)starts, and every value is about to be told again. */
  onRestart?(): void;
}

/** KV keys allow few characters, so all others are written as `=` and their hex code. */
function encodeKey(key: string): string {
  return key.replace(/[^\w/-]/gu, (character) => Buffer.from(character).toString("hex").replace(/../g, "=$&")) || "=";
}

function decodeKey(key: string): string {
  return key.replace(/(=[0-9a-f]{2})+|^=$/g, (run) => Buffer.from(run.replaceAll("=", ""), "hex").toString());
}

/** Declares a store, to be opened on any bus. */
export function recordStore<T>(name: string, schema: z.ZodType<T>, ttlMs?: number): (bus: Bus) => RecordStore<T> {
  return (bus) => new RecordStore(bus, { name, schema, ttlMs });
}

/** The buckets in which this thread has met a newer release's fields. Only there does a write need to look first. */
const newerBuckets = new Set<string>();

/**
 * Versioned JSON records under any text as key, changed only by compare-and-set. Cheap to construct.
 * Fields that the schema does not know are hidden from readers, and kept by writes.
 */
export class RecordStore<T> {
  readonly #bucket: string;

  constructor(
    private readonly bus: Bus,
    private readonly spec: BucketSpec<T>,
  ) {
    this.#bucket = `nightkeep_${spec.name}`;
  }

  async read(key: string): Promise<Stored<T>> {
    const { value, revision } = await this.#load(key);
    return { value, revision };
  }

  async get(key: string): Promise<T | undefined> {
    return (await this.read(key)).value;
  }

  /** Writes, or deletes for an undefined value. Gives the new revision, or undefined if another write came first. */
  async write(key: string, value: T | undefined, expectedRevision: number): Promise<number | undefined> {
    await this.#open();
    const before = value !== undefined && newerBuckets.has(this.#bucket) ? await this.#load(key) : undefined;
    const data = value === undefined ? new Uint8Array() : encode(withUnknownFields(value, before?.json, before?.value));
    // The id makes a repeat after a lost answer succeed, where it would otherwise conflict with itself.
    const options = { msgID: randomUUID(), expect: { lastSubjectSequence: expectedRevision } };
    try {
      const ack = await this.bus.persist(() => {
        const header = headers();
        if (value === undefined) header.set("KV-Operation", "DEL");
        return this.bus.js.publish(this.#subject(encodeKey(key)), data, { ...options, headers: header });
      });
      return ack.seq;
    } catch (error) {
      if (isConflict(error)) return undefined;
      throw error;
    }
  }

  /**
   * Stores what `change` returns, calling it again if another write came first, so it must have no effects.
   * Returning the value that it was given writes nothing, and returning undefined deletes.
   */
  async update<R extends T | undefined>(key: string, change: (current: T | undefined) => R): Promise<R> {
    for (let conflicts = 0; ; conflicts++) {
      const { value, revision } = await this.read(key);
      const next = change(value);
      if (next === value || (await this.write(key, next, revision)) !== undefined) return next;
      await pause(Math.random() * Math.min(2 ** conflicts, 100));
    }
  }

  async put(key: string, value: T): Promise<void> {
    await this.update(key, () => value);
  }

  async delete(key: string): Promise<void> {
    await this.update(key, () => undefined);
  }

  /** Every key in one request, deleted ones too until `compact` has run. */
  async keys(): Promise<string[]> {
    await this.#open();
    return (await subjectsIn(this.bus, this.#stream)).map((subject) => this.#keyOf(subject));
  }

  /** Every record. One that cannot be read goes to `onUnreadable`, so that it does not hide the others. */
  async all(onUnreadable?: (problem: Problem) => void): Promise<Map<string, T>> {
    const records = new Map<string, T>();
    for (const [key, data] of await this.#loadAll()) {
      const value = this.#readable(key, data, onUnreadable);
      if (value !== undefined) records.set(key, value);
    }
    return records;
  }

  /** Removes tombstones. Those of the last `keepLast` writes stay, for watchers that have not seen them yet. */
  async compact(keepLast = 1000): Promise<void> {
    await this.#open();
    const messages = await readMessages(this.bus, this.#stream, {});
    const newest = messages.at(-1)?.sequence ?? 0;
    for (const { sequence, data } of messages) {
      if (data.length === 0 && sequence <= newest - keepLast) await removeMessage(this.bus, this.#stream, sequence);
    }
  }

  /** Tells each value, then each change, until the signal aborts. It outlives restarts of the server. */
  async watch({ signal, key, updatesOnly, onChange, onRestart }: Watch<T>): Promise<void> {
    await this.#open();
    const subject = this.#subject(key === undefined ? ">" : encodeKey(key));
    // As the client's own watch, whose heartbeat cannot be slowed.
    function subscribe(bus: Bus, stream: string) {
      const options = consumerOpts().bindStream(stream).orderedConsumer().idleHeartbeat(bus.silenceMs);
      return bus.js.subscribe(subject, updatesOnly ? options.deliverNew() : options.deliverLastPerSubject());
    }
    const start = () =>
      this.bus.startReader(
        () => subscribe(this.bus, this.#stream),
        (late) => late.unsubscribe(),
      );
    while (!signal.aborted && !this.bus.nats.isClosed()) {
      const restart = new Wakeup();
      const undo = this.bus.onReconnect(restart.wake);
      const messages = await this.bus.persist(start);
      onRestart?.();
      const reading = (async () => {
        for await (const message of messages) {
          const changed = this.#keyOf(message.subject);
          onChange(changed, this.#readable(changed, message.data));
        }
      })();
      try {
        // A watch can also go quiet when a cluster moves it, so it is renewed now and then.
        await Promise.race([reading, restart.wait(this.bus.isClustered ? 600_000 : 86_400_000, signal)]);
      } finally {
        undo();
        restart.wake();
        messages.unsubscribe();
      }
    }
  }

  /** The first value under the key that is wanted, or undefined if the signal aborts first. */
  async waitFor(key: string, isWanted: (value: T) => boolean, signal: AbortSignal): Promise<T | undefined> {
    const over = new AbortController();
    let found: T | undefined;
    function onChange(_key: string, value: T | undefined): void {
      if (value === undefined || !isWanted(value)) return;
      found = value;
      over.abort();
    }
    await this.watch({ key, signal: AbortSignal.any([signal, over.signal]), onChange });
    return found;
  }

  /** The name of the stream that holds the records. It is made if there is none yet. */
  async stream(): Promise<string> {
    await this.#open();
    return this.#stream;
  }

  get #stream(): string {
    return `KV_${this.#bucket}`;
  }

  #subject(encodedKey: string): string {
    return `$KV.${this.#bucket}.${encodedKey}`;
  }

  #keyOf(subject: string): string {
    return decodeKey(subject.slice(this.#subject("").length));
  }

  async #load(key: string): Promise<Stored<T> & { json?: unknown }> {
    const kv = await this.#open();
    const entry = await this.bus.persist(() => kv.get(encodeKey(key)));
    if (entry?.operation !== "PUT") return { value: undefined, revision: entry?.revision ?? 0 };
    const json = parseJson(entry.value, this.#describe(key));
    const value = knownPartOf(this.spec.schema, json, this.#describe(key));
    if (hasUnknownFields(json, value)) newerBuckets.add(this.#bucket);
    return { value, revision: entry.revision, json };
  }

  async #loadAll(): Promise<Map<string, Uint8Array>> {
    const kv = await this.#open();
    const found = await readMessages(this.bus, this.#stream, {});
    const loaded = new Map(found.map(({ subject, data }) => [this.#keyOf(subject), data]));
    // A record that was written during the read has moved past its end. And a reader's count of what is left, which ends
    // the read, may be too low while messages are removed.
    const { state } = await this.bus.persist(() => this.bus.manager.streams.info(this.#stream));
    const isBehind = state.messages > 0 && state.last_seq > (found.at(-1)?.sequence ?? 0);
    const missed = isBehind ? (await this.keys()).filter((key) => !loaded.has(key)) : [];
    const entries = await Promise.all(missed.map((key) => this.bus.persist(() => kv.get(encodeKey(key)))));
    for (const [index, key] of missed.entries()) loaded.set(key, entries[index]?.value ?? new Uint8Array());
    return loaded;
  }

  #describe(key: string): string {
    return `The record "${key}" in ${this.#bucket}`;
  }

  #readable(key: string, data: Uint8Array, onUnreadable?: (problem: Problem) => void): T | undefined {
    const value = data.length === 0 ? undefined : orProblem(() => decode(this.spec.schema, data, this.#describe(key)));
    if (!isProblem(value)) return value;
    onUnreadable?.(value);
    return undefined;
  }

  #open(): Promise<KV> {
    return this.bus.open(`bucket ${this.#bucket}`, async () => {
      const { replicas } = this.bus.options;
      const ttl = this.spec.ttlMs ?? 0;
      // Direct reads may be answered by a replica that is behind.
      const kv = await this.bus.js.views.kv(this.#bucket, { replicas, ttl, timeout: REQUEST_MS, allow_direct: false });
      if (ttl > 0) await matchMaxAge(this.bus, this.#stream, ttl);
      if (replicas > 1) await matchReplicas(this.bus, this.#stream);
      return kv;
    });
  }
}
