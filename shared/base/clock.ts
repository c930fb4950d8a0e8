import { pause } from "./wakeup.js";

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
