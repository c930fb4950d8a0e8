import { createParser } from "eventsource-parser";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import type { Topic } from "../../http/answers.js";
import { request } from "./api.js";
import { Store } from "./store.js";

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
