import { pause, Wakeup } from "./wakeup.js";

/** Calendar time. Leases and time-outs use real elapsed time instead. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Resolves early, and never rejects, when `signal` aborts. */
  sleep(ms: number, signal: AbortSignal): Promise<void>;
}

/** A clock cannot cross threads, so each thread imports it: this is the URL of a module that exports `clock`. */
export type ClockSource = string;

export const systemClock: ClockSource = "system:";

/** Timers stand still while a laptop sleeps, so a long sleep looks at the calendar again this often. */
const LONGEST_TIMER_MS = 60_000;

export const realClock: Clock = {
  now: () => Date.now(),
  async sleep(ms, signal) {
    const wakeAt = Date.now() + ms;
    do await pause(Math.max(0, Math.min(wakeAt - Date.now(), LONGEST_TIMER_MS)), signal);
    while (!signal.aborted && Date.now() < wakeAt);
  },
};

export async function loadClock(source: ClockSource): Promise<Clock> {
  if (source === systemClock) return realClock;
  const module: { clock: Clock } = await import(source);
  return module.clock;
}

const LONGEST_WAIT_MS = 3_600_000;

/** A wakeup that also comes at a time on the calendar. */
export class Alarm {
  readonly #wakeup = new Wakeup();
  readonly wake = this.#wakeup.wake;

  constructor(private readonly clock: Clock) {}

  /** Resolves at `atMs` on the calendar (never, for null), when woken, after `timeoutMs` of real time, or on abort. */
  async waitUntil(atMs: number | null, signal: AbortSignal, timeoutMs = LONGEST_WAIT_MS): Promise<void> {
    const over = new AbortController();
    if (atMs !== null) {
      void this.clock.sleep(Math.max(0, atMs - this.clock.now()), over.signal).then(() => {
        if (!over.signal.aborted) this.wake();
      });
    }
    await this.#wakeup.wait(Math.min(timeoutMs, LONGEST_WAIT_MS), signal);
    over.abort();
  }
}
