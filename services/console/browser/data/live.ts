import { createParser } from "eventsource-parser";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "#shared/base/problem.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import type { Topic } from "../../http/answers.js";
import { getJson, request } from "./session.js";
import { Store } from "./store.js";

/** With neither, it is loading. With both, the value is the last one that could be had. */
export interface Live<T> {
  value?: T | undefined;
  error?: string | undefined;
}

const LEAST_GAP_MS = 250;
const RETRY_MS = 5000;
const IDLE_MS = 3_600_000;

/** When the latest load that succeeded was started. An outage from before that is over. */
export const lastLoadAt = new Store(0);

/** Loads again whenever one of `topics` changes, one load at a time. `key` must change when `load` does. */
export function useLoaded<T>(
  key: string,
  topics: Topic[],
  load: (signal: AbortSignal, previous: T | undefined) => Promise<T>,
): Live<T> {
  const [live, setLive] = useState<Live<T>>({});
  useEffect(() => {
    const over = new AbortController();
    const { signal } = over;
    const stale = new Wakeup();
    const stopListening = changes.listen((changed) => changed.some((topic) => topics.includes(topic)) && stale.wake());
    void (async () => {
      let value: T | undefined;
      while (!signal.aborted) {
        const startedAt = performance.now();
        let error: string | undefined;
        try {
          value = await load(signal, value);
          lastLoadAt.set(startedAt);
        } catch (failure) {
          error = messageOf(failure);
        }
        if (!signal.aborted) setLive((shown) => ({ value: value ?? shown.value, error }));
        // The slower an answer, the rarer the question, so a busy installation is not made busier.
        await pause(Math.min(Math.max(LEAST_GAP_MS, 3 * (performance.now() - startedAt)), RETRY_MS), signal);
        await stale.wait(error && !document.hidden ? RETRY_MS : IDLE_MS, signal);
      }
    })();
    return () => {
      stopListening();
      over.abort();
    };
  }, [key]);
  return live;
}

export function useLive<T>(path: string, topics: Topic[]): Live<T> {
  return useLoaded(path, topics, (signal) => getJson<T>(path, signal));
}

const RECONNECT_MS = 2000;
/** The server speaks at least every 15 s. */
const DEAD_AFTER_MS = 40_000;

export const connection = new Store<"connecting" | "live" | "lost">("connecting");
/** Set anew for each batch of changes. */
export const changes = new Store<Topic[]>([]);

/** EventSource cannot send the token as a header, so the stream is read by hand. */
async function readEvents(over: AbortController): Promise<void> {
  let watchdog = setTimeout(() => over.abort(), DEAD_AFTER_MS);
  const parser = createParser({
    onEvent({ data }) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => over.abort(), DEAD_AFTER_MS);
      connection.set("live");
      changes.set(JSON.parse(data).changed);
    },
  });
  const { body } = await request("events", { signal: over.signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) parser.feed(chunk.value);
}

/** Listens while the tab is visible, so a forgotten one costs the server nothing. Returns the undo. */
export function followEvents(): () => void {
  const stopped = new AbortController();
  const shown = new Wakeup();
  let current = new AbortController();
  const onVisibility = () => (document.hidden ? current.abort() : shown.wake());
  document.addEventListener("visibilitychange", onVisibility, { signal: stopped.signal });

  void (async () => {
    while (!stopped.signal.aborted) {
      if (document.hidden) {
        await shown.wait(DEAD_AFTER_MS, stopped.signal);
        continue;
      }
      current = new AbortController();
      await readEvents(current).catch(() => {});
      if (document.hidden || stopped.signal.aborted) continue;
      connection.set("lost");
      await pause(RECONNECT_MS, stopped.signal);
    }
  })();
  return () => {
    stopped.abort();
    current.abort();
    connection.set("connecting");
  };
}
