import { Bell } from "#shared/domain/bell.js";
import type { Clock } from "./clock.js";

const LONGEST_WAIT_MS = 3_600_000;

/** A bell that the calendar can ring too. */
export class Alarm {
  readonly #bell = new Bell();
  readonly ring = this.#bell.ring;

  constructor(private readonly clock: Clock) {}

  /** Resolves at `atMs` on the calendar (never, for null), at a ring, after `timeoutMs` of real time, or on abort. */
  async waitUntil(atMs: number | null, signal: AbortSignal, timeoutMs = LONGEST_WAIT_MS): Promise<void> {
    const over = new AbortController();
    if (atMs !== null) {
      void this.clock.sleep(Math.max(0, atMs - this.clock.now()), over.signal).then(() => {
        if (!over.signal.aborted) this.ring();
      });
    }
    await this.#bell.wait(Math.min(timeoutMs, LONGEST_WAIT_MS), signal);
    over.abort();
  }
}
