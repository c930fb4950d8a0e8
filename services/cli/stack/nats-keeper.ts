import { type Child, crashed, type Exit } from "../../../shared/actor/child.js";
import { pause } from "../../../shared/service/clock.js";
import type { LocalNats } from "./local-nats.js";

const LOOK_EVERY_MS = 2000;

/** The local server as a supervised child. Others may use it too, so stopping this child only stops watching it. */
export function startNatsKeeper(nats: LocalNats): Child {
  const stopping = new AbortController();

  async function watch(): Promise<Exit> {
    for (;;) {
      await pause(LOOK_EVERY_MS, stopping.signal);
      if (stopping.signal.aborted) return { reason: "normal" };
      if (await nats.revive()) return crashed(new Error("nats-server died"));
    }
  }

  const stop = () => stopping.abort();
  return { started: Promise.resolve(), exited: watch().catch(crashed), askToStop: stop, kill: stop };
}
