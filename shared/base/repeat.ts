import { type Clock, realClock } from "./clock.js";
import { isProblem } from "./problem.js";
import { pause, Wakeup } from "./wakeup.js";

/** When a job runs next: at the first of these, at a wake-up, or at the latest in an hour. */
export interface NextRun {
  /** Real time. */
  afterMs?: number;
  /** A time on the calendar. */
  atMs?: number | null;
}

/** An actor's context is one. */
export interface Repeating {
  signal: AbortSignal;
  clock?: Clock;
  log?: { error(message: string): void };
  /** Brings the next run forward. Any number of wake-ups during a run cause one more. */
  wakeup?: Wakeup;
  /** When the first run is. By default it is at once. */
  first?: NextRun;
  /** With this, a Problem such as a full disk is logged and waited out, and no wake-up shortens the wait. */
  afterProblemMs?: number;
}

const LONGEST_WAIT_MS = 3_600_000;

/** Runs a job again and again, never twice at once, until it says "stop" or throws, or the signal aborts. */
export async function repeat(options: Repeating, job: () => NextRun | "stop" | Promise<NextRun | "stop">) {
  const { signal, clock = realClock, log, wakeup = new Wakeup(), first, afterProblemMs } = options;

  async function waitFor({ afterMs = LONGEST_WAIT_MS, atMs = null }: NextRun): Promise<void> {
    const over = new AbortController();
    if (atMs !== null) {
      void clock.sleep(Math.max(0, atMs - clock.now()), over.signal).then(() => over.signal.aborted || wakeup.wake());
    }
    await wakeup.wait(Math.min(afterMs, LONGEST_WAIT_MS), signal);
    over.abort();
  }

  if (first) await waitFor(first);
  while (!signal.aborted) {
    try {
      const next = await job();
      if (next === "stop") return;
      await waitFor(next);
    } catch (error) {
      if (afterProblemMs === undefined || !isProblem(error)) throw error;
      log?.error(error.message);
      await pause(afterProblemMs, signal);
    }
  }
}
