import type { Handler } from "hono";
import { HTTPException } from "hono/http-exception";
import { streamSSE } from "hono/streaming";
import { repeat } from "#shared/base/repeat.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { followPause } from "#shared/store/control.js";
import { decisionsRevision } from "#shared/store/signals.js";
import { taskStore } from "#shared/store/tasks.js";
import { transcriptsRevision } from "#shared/store/transcripts.js";
import { TOPICS, type Topic } from "./answers.js";

const MAX_STREAMS = 100;
const GATHER_MS = 200;
const LONGEST_SILENCE_MS = 15_000;

/** Server-sent events that name what to fetch again. They carry no data, so a slow reader costs one small set. */
export function eventStream(context: ActorContext): Handler {
  const changes = new Changes(context);
  return (c) => {
    if (changes.listenerCount >= MAX_STREAMS) {
      throw new HTTPException(503, { message: `${MAX_STREAMS} event streams are open already. Close one.` });
    }
    // Nobody would read this stream, so nobody would end it.
    if (c.req.method === "HEAD") return c.body(null);
    c.header("x-accel-buffering", "no");
    return streamSSE(c, async (stream) => {
      const over = new AbortController();
      const changed = new Set<Topic>(TOPICS);
      const wakeup = new Wakeup();
      const stopListening = changes.listen((topic) => {
        changed.add(topic);
        wakeup.wake();
      });
      const end = () => {
        stopListening();
        over.abort();
      };
      stream.onAbort(end);
      for (const cause of [context.signal, c.req.raw.signal]) {
        if (cause.aborted) end();
        cause.addEventListener("abort", end, { signal: over.signal });
      }
      await repeat({ signal: over.signal, wakeup }, async () => {
        const data = JSON.stringify({ v: 1, changed: [...changed] });
        changed.clear();
        await stream.writeSSE({ data });
        await pause(GATHER_MS, over.signal);
        return { afterMs: LONGEST_SILENCE_MS };
      });
    });
  };
}

const LOG_POLL_MS = 700;
/** Presence ends by expiry, which nothing announces. */
const STATUS_EVERY_MS = 10_000;

/** Says what kind of thing has changed. It watches NATS only while somebody listens, and once for all of them. */
class Changes {
  readonly #listeners = new Set<(topic: Topic) => void>();
  #watching: AbortController | undefined;

  constructor(private readonly context: ActorContext) {}

  get listenerCount(): number {
    return this.#listeners.size;
  }

  /** Returns the undo. */
  listen(listener: (topic: Topic) => void): () => void {
    this.#listeners.add(listener);
    this.#watching ??= this.#watch();
    return () => {
      if (!this.#listeners.delete(listener) || this.#listeners.size > 0) return;
      this.#watching?.abort();
      this.#watching = undefined;
    };
  }

  #watch(): AbortController {
    const { bus, spawn } = this.context;
    const watching = new AbortController();
    const { signal } = watching;
    const tell = (topic: Topic) => () => {
      for (const listener of this.#listeners) listener(topic);
    };
    function poll(afterMs: number, revisionOf: () => Promise<number>, onChange: () => void): void {
      let seen: number | undefined;
      spawn(() =>
        repeat({ signal }, async () => {
          const revision = await revisionOf();
          if (revision !== seen) onChange();
          seen = revision;
          return { afterMs };
        }),
      );
    }
    spawn(() => taskStore(bus).watch({ signal, updatesOnly: true, onChange: tell("tasks"), onRestart: tell("tasks") }));
    spawn(() => followPause(bus, signal, tell("status")));
    poll(LOG_POLL_MS, () => transcriptsRevision(bus), tell("logs"));
    poll(LOG_POLL_MS, () => decisionsRevision(bus), tell("signals"));
    poll(STATUS_EVERY_MS, async () => performance.now(), tell("status"));
    return watching;
  }
}
