import { type Child, crashed, type Exit } from "#shared/actor/child.js";
import { pause } from "#shared/base/wakeup.js";
import type { LocalNats } from "./local-nats.js";

/** A server that dies is noticed at once. This is for one that lives and does not answer. */
const LOOK_EVERY_MS = 60_000;
const SHORTEST_GAP_MS = 2000;

/** The local server as a supervised child. Others may use it too, so stopping this child only stops watching it. */
export function startNatsKeeper(nats: LocalNats): Child {
  const stopping = new AbortController();

  async function watch(): Promise<Exit> {
    for (;;) {
      await nats.untilEnded(LOOK_EVERY_MS, stopping.signal);
      if (stopping.signal.aborted) return { reason: "normal" };
      if (await nats.revive()) return crashed(new Error("nats-server died"));
      // If its lock file has been deleted, it counts as ended although it answers.
      await pause(SHORTEST_GAP_MS, stopping.signal);
    }
  }

  const stop = () => stopping.abort();
  return { started: Promise.resolve(), exited: watch().catch(crashed), askToStop: stop, kill: stop };
}
