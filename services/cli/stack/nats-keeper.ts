import { join } from "node:path";
import { type Child, crashed, type Exit } from "#shared/actor/child.js";
import { isDiskFull } from "#shared/base/disk.js";
import { patient } from "#shared/base/patience.js";
import { repeat } from "#shared/base/repeat.js";
import { pause } from "#shared/base/wakeup.js";
import type { LocalNats } from "./local-nats.js";

/** A server that dies is noticed at once. This is for one that lives and does not greet. */
const LOOK_EVERY_MS = 60_000;
const SHORTEST_GAP_MS = 2000;
/** A stuck service says so every ten seconds. One complaint may be a busy moment, and a second one is not. */
const SAME_SPELL_MS = { from: patient(8000), to: patient(40_000) };

/** Keeps the data folder's own server working. After a full disk, some versions store nothing until they restart. */
export class NatsKeeper {
  #complaintsMs: number[] = [];
  #interrupt = new AbortController();

  constructor(
    private readonly nats: LocalNats,
    private readonly root: string,
  ) {}

  /** A service has long waited for the server, though it is connected. */
  noteStuck(): void {
    this.#complaintsMs = [...this.#recentComplaints, performance.now()];
    this.#interrupt.abort();
  }

  /** The server as a supervised child. Others may use it too, so stopping this child only stops watching it. */
  start(): Child {
    const stopping = new AbortController();
    const stop = () => stopping.abort();
    const exited = this.#watch(stopping.signal).catch(
      (error): Exit => (stopping.signal.aborted ? { reason: "normal" } : crashed(error)),
    );
    return { started: Promise.resolve(), exited, askToStop: stop, kill: stop };
  }

  get #recentComplaints(): number[] {
    return this.#complaintsMs.filter((atMs) => performance.now() - atMs < SAME_SPELL_MS.to);
  }

  get #isWedged(): boolean {
    const times = this.#recentComplaints;
    return Math.max(...times) - Math.min(...times) > SAME_SPELL_MS.from;
  }

  async #watch(signal: AbortSignal): Promise<Exit> {
    let hasBeenFull = false;
    await repeat({ signal }, async () => {
      // A server cannot start on a full disk.
      if (isDiskFull(this.root)) {
        if (!hasBeenFull) await (await import("#shared/sandbox/cache-store.js")).dropEntries(join(this.root, "cache"));
        hasBeenFull = true;
        return { afterMs: SHORTEST_GAP_MS };
      }
      const isWedged = this.#isWedged || (hasBeenFull && this.#recentComplaints.length > 0);
      const mustRestart = isWedged || (await this.nats.isFrozen(signal));
      hasBeenFull = false;
      if (signal.aborted) return "stop";
      if (mustRestart) await this.nats.end();
      if (await this.nats.revive(signal)) {
        this.#complaintsMs = [];
        throw new Error(mustRestart ? "nats-server had stopped working" : "nats-server died");
      }
      this.#interrupt = new AbortController();
      // If its lock file has been deleted, it counts as ended although it answers.
      const gap = pause(SHORTEST_GAP_MS, signal);
      await Promise.all([gap, this.nats.untilEnded(LOOK_EVERY_MS, AbortSignal.any([signal, this.#interrupt.signal]))]);
      return { afterMs: 0 };
    });
    return { reason: "normal" };
  }
}
