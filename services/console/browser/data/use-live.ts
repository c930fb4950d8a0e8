import { useEffect, useState } from "preact/hooks";
import { messageOf } from "#shared/base/problem.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import type { Topic } from "../../http/answers.js";
import { getJson } from "./api.js";
import { changes } from "./events.js";

/** With neither, it is loading. With both, the value is the last one that could be had. */
export interface Live<T> {
  value?: T | undefined;
  error?: string | undefined;
}

const LEAST_GAP_MS = 250;
const RETRY_MS = 5000;
const IDLE_MS = 3_600_000;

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
