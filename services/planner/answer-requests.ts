import { Wakeup } from "#shared/base/wakeup.js";
import type { RecordStore } from "#shared/bus/records.js";

const IDLE_MS = 3_600_000;
const RETRY_MS = 500;

/**
 * Fills in the answer of each request in the store, one at a time, until the signal aborts. Where `answer` gives
 * undefined, it is asked again shortly.
 */
export async function answerRequests<T extends { answer: unknown }>(
  store: RecordStore<T>,
  signal: AbortSignal,
  answer: (request: T, key: string) => Promise<T["answer"] | undefined>,
): Promise<void> {
  const open = new Set<string>();
  const wakeup = new Wakeup();
  function onChange(key: string, request: T | undefined): void {
    if (request?.answer !== null) return;
    open.add(key);
    wakeup.wake();
  }
  async function work(): Promise<void> {
    while (!signal.aborted) {
      for (const key of open) {
        const request = await store.get(key);
        if (request?.answer === null) {
          const reply = await answer(request, key);
          if (reply === undefined) continue;
          await store.update(key, (now) => (now?.answer === null ? { ...now, answer: reply } : now));
        }
        open.delete(key);
      }
      await wakeup.wait(open.size > 0 ? RETRY_MS : IDLE_MS, signal);
    }
  }
  await Promise.all([store.watch({ signal, onChange }), work()]);
}
