import { AckPolicy, createInbox, DeliverPolicy, type Msg, nanos } from "nats";
import { patient } from "#shared/base/patience.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import type { Bus } from "./connect.js";
import { apiCode } from "./errors.js";
import { ensureStream, type StoredMessage, type StreamSpec } from "./stream.js";

// An inbox is read without acknowledgements: its reader stores how far it has got together with what it made of the
// messages, in one write, and purges them later.

const MESSAGE_NOT_FOUND = 10037;
const ANSWER_PATIENCE_MS = patient(5000);
/** What the server says when a pull simply has no more to give. */
const ORDINARY_END = /no messages|request timeout|requests pending|exceeds maxbytes/i;

export interface Following {
  afterSequence: number;
  maxBatch: number;
  maxBatchBytes: number;
  signal: AbortSignal;
}

/** Gives every message after a sequence, in order and without gaps, in batches of whatever is waiting. */
export async function* followInbox(bus: Bus, spec: StreamSpec, following: Following): AsyncGenerator<StoredMessage[]> {
  const { maxBatch, maxBatchBytes, signal } = following;
  let { afterSequence } = following;
  await ensureStream(bus, spec);
  while (!signal.aborted) {
    const reader = await openReader(bus, spec, afterSequence, signal);
    try {
      while (reader.isSound()) {
        const [first] = await reader.pull({ batch: 1, expires: nanos(bus.silenceMs) });
        if (!first) continue;
        const more = Math.min(first.pending, maxBatch - 1);
        const rest = more > 0 ? await reader.pull({ batch: more, max_bytes: maxBatchBytes, no_wait: true }) : [];
        afterSequence = (rest.at(-1) ?? first).sequence;
        yield [first, ...rest];
      }
    } finally {
      reader.close();
    }
    await pause(100, signal);
  }
}

/** The message with a sequence, or the last one on a subject. */
export async function readMessage(
  bus: Bus,
  spec: StreamSpec,
  where: { sequence: number } | { subject: string },
): Promise<StoredMessage | undefined> {
  await ensureStream(bus, spec);
  const query = "sequence" in where ? { seq: where.sequence } : { last_by_subj: where.subject };
  try {
    const { subject, seq, data } = await bus.persist(() => bus.manager.streams.getMessage(spec.name, query));
    return { subject, sequence: seq, data };
  } catch (error) {
    if (apiCode(error) === MESSAGE_NOT_FOUND) return undefined;
    throw error;
  }
}

export async function purgeBefore(bus: Bus, spec: StreamSpec, sequence: number): Promise<void> {
  // To the server, a purge up to 0 or 1 is a purge of everything.
  if (sequence <= 1) return;
  await ensureStream(bus, spec);
  await bus.persist(() => bus.manager.streams.purge(spec.name, { seq: sequence }));
}

interface Delivered extends StoredMessage {
  /** Counts this reader's deliveries from 1. */
  delivery: number;
  /** Messages that come after it. */
  pending: number;
}

/** The numbers are in the address to acknowledge to, which has two more tokens in front on newer servers. */
function deliveredIn({ subject, data, reply = "" }: Msg): Delivered {
  const tokens = reply.split(".");
  const [sequence, delivery, , pending] = tokens.slice(tokens.length === 9 ? 5 : 7);
  return { subject, data, sequence: Number(sequence), delivery: Number(delivery), pending: Number(pending) };
}

/** A throw-away consumer. After any doubt about a delivery it is unsound, and its owner opens another. */
async function openReader(bus: Bus, spec: StreamSpec, afterSequence: number, signal: AbortSignal) {
  const { name } = await bus.persist(() =>
    bus.manager.consumers.add(spec.name, {
      ack_policy: AckPolicy.None,
      deliver_policy: DeliverPolicy.StartSequence,
      opt_start_seq: afterSequence + 1,
      mem_storage: true,
      num_replicas: 1,
      inactive_threshold: nanos(60_000),
    }),
  );
  let sound = true;
  let delivered = 0;
  let endPull = () => {};
  const doubt = () => {
    sound = false;
    endPull();
  };
  const undo = bus.onReconnect(doubt);

  /** The client's own `fetch` can bound a batch by count or by bytes, but not by both, and cannot decline to wait. */
  async function pull(request: { batch: number; expires?: number; max_bytes?: number; no_wait?: true }) {
    const found: Delivered[] = [];
    const over = new Wakeup();
    let answered = false;
    endPull = () => {
      answered = true;
      over.wake();
    };
    const replies = bus.nats.subscribe(createInbox(), {
      callback(error, reply) {
        if (!sound || answered) return;
        // Only the server's status lines come without an address to acknowledge to.
        if (error || !reply.reply) return ORDINARY_END.test(reply.headers?.description ?? "") ? endPull() : doubt();
        const message = deliveredIn(reply);
        if (message.delivery !== ++delivered) return doubt();
        if (found.push(message) === request.batch) endPull();
      },
    });
    bus.nats.publish(`$JS.API.CONSUMER.MSG.NEXT.${spec.name}.${name}`, JSON.stringify(request), {
      reply: replies.getSubject(),
    });
    await over.wait(ANSWER_PATIENCE_MS + (request.no_wait ? 0 : bus.silenceMs), signal);
    replies.unsubscribe();
    if (!answered) sound = false;
    return found;
  }

  return {
    pull,
    isSound: () => sound && !signal.aborted,
    close() {
      undo();
      // The server removes an idle reader by itself if this fails.
      bus.manager.consumers.delete(spec.name, name).catch(() => {});
    },
  };
}
