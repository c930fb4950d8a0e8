import { isProblem, orProblem } from "#shared/base/problem.js";
import { decode } from "#shared/bus/codec.js";
import type { Bus } from "#shared/bus/connect.js";
import { purgeBefore, readMessage } from "#shared/bus/inbox.js";
import {
  ensureStream,
  publish,
  purgeSubject,
  type StoredMessage,
  type StreamSpec,
  subjectsIn,
} from "#shared/bus/stream.js";
import { type FilterState, LANES, type Lane, placeOf, refOf } from "#shared/domain/filter.js";
import type { Signal } from "#shared/domain/signal.js";
import { blankSignal, type Reading, readSignal } from "#shared/domain/signal-body.js";
import { INBOXES, SIGNAL_PREFIX, storedSignalSchema } from "#shared/store/signals.js";

const SHELF_PREFIX = "nightkeep.held.";
/** Keeps the bodies of held signals once their inbox is purged. */
const SHELF: StreamSpec = {
  name: "NIGHTKEEP_HELD_SIGNALS",
  subjects: [`${SHELF_PREFIX}*`],
  kind: "log",
  maxMessages: 100_000,
  maxMessagesPerSubject: 1,
};

/** The state refers to signals and never contains them. This finds them, and removes those that are done with. */
export class Bodies {
  constructor(
    private readonly bus: Bus,
    private readonly repos: readonly string[],
  ) {}

  read(lane: Lane, { subject, sequence, data }: StoredMessage): Reading {
    const ref = refOf(lane, sequence);
    if (lane === "public") return readSignal(subject.slice(SIGNAL_PREFIX.length), data, ref, this.repos);
    const stored = orProblem(() => decode(storedSignalSchema, data, "The watched check's message"));
    if (isProblem(stored)) return { ok: false, signal: blankSignal("check_failed", ref), reason: stored.message };
    return { ok: true, signal: stored.signal };
  }

  async find(ref: string): Promise<Signal | undefined> {
    const { lane, sequence } = placeOf(ref);
    const message = await readMessage(this.bus, INBOXES[lane], { sequence });
    if (message) return this.read(lane, message).signal;
    const shelved = await readMessage(this.bus, SHELF, { subject: SHELF_PREFIX + ref });
    return shelved && decode(storedSignalSchema, shelved.data, `The held signal ${ref}`).signal;
  }

  /**
   * Takes a stored state whose outputs are published. It may be out of date: a later state refers only to signals
   * that this one holds or has not reached, and those are kept.
   */
  async tidy({ held, cursors }: FilterState): Promise<void> {
    await ensureStream(this.bus, SHELF);
    const shelved = new Set(
      (await subjectsIn(this.bus, SHELF.name)).map((subject) => subject.slice(SHELF_PREFIX.length)),
    );
    for (const { ref } of held) {
      const signal = shelved.delete(ref) ? undefined : await this.find(ref);
      if (signal) await publish(this.bus, SHELF, SHELF_PREFIX + ref, { v: 1, signal });
    }
    for (const ref of shelved) {
      const { lane, sequence } = placeOf(ref);
      if (sequence <= cursors[lane]) await purgeSubject(this.bus, SHELF, SHELF_PREFIX + ref);
    }
    // The last message stays, so that the stream's numbering never rests on an empty store.
    for (const lane of LANES) await purgeBefore(this.bus, INBOXES[lane], cursors[lane]);
  }
}
