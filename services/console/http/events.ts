import type { Handler } from "hono";
import { HTTPException } from "hono/http-exception";
import { streamSSE } from "hono/streaming";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { TOPICS, type Topic } from "./answers.js";
import { Changes } from "./changes.js";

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
      while (!over.signal.aborted) {
        const data = JSON.stringify({ v: 1, changed: [...changed] });
        changed.clear();
        await stream.writeSSE({ data });
        await wakeup.wait(LONGEST_SILENCE_MS, over.signal);
        await pause(GATHER_MS, over.signal);
      }
    });
  };
}
