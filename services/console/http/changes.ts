import { pause } from "#shared/base/wakeup.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { followPause } from "#shared/store/control.js";
import { decisionsRevision } from "#shared/store/signals.js";
import { taskStore } from "#shared/store/tasks.js";
import { transcriptsRevision } from "#shared/store/transcripts.js";
import type { Topic } from "./answers.js";

const LOG_LOOK_MS = 700;
/** Presence ends by expiry, which nothing announces. */
const STATUS_EVERY_MS = 10_000;

/** Says what kind of thing has changed. It watches NATS only while somebody listens, and once for all of them. */
export class Changes {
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
    const poll = (everyMs: number, revisionOf: () => Promise<number>, onChange: () => void) =>
      spawn(async () => {
        for (let seen: number | undefined; !signal.aborted; await pause(everyMs, signal)) {
          const revision = await revisionOf();
          if (revision !== seen) onChange();
          seen = revision;
        }
      });
    spawn(() => taskStore(bus).watch({ signal, updatesOnly: true, onChange: tell("tasks"), onRestart: tell("tasks") }));
    spawn(() => followPause(bus, signal, tell("status")));
    poll(LOG_LOOK_MS, () => transcriptsRevision(bus), tell("logs"));
    poll(LOG_LOOK_MS, () => decisionsRevision(bus), tell("signals"));
    poll(STATUS_EVERY_MS, async () => performance.now(), tell("status"));
    return watching;
  }
}
