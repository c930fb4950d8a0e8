// Setup may wait long on a registry, so it runs outside the slots for checks and agents. It also takes CPU and memory,
// so setups take turns, and only one that drags on has others started beside it.
import { Wakeup } from "#shared/base/wakeup.js";

const TURN_MS = 10_000;
const MAX_AT_ONCE = 4;

export class SetupTurns {
  readonly #running = new Set<{ startedAtMs: number }>();
  readonly #ended = new Wakeup();

  async run(setUp: () => Promise<void>, signal?: AbortSignal): Promise<void> {
    while (this.#waitMs > 0 && !signal?.aborted) await this.#ended.wait(this.#waitMs, signal);
    signal?.throwIfAborted();
    const turn = { startedAtMs: performance.now() };
    this.#running.add(turn);
    try {
      await setUp();
    } finally {
      this.#running.delete(turn);
      this.#ended.wake();
    }
  }

  get #waitMs(): number {
    if (this.#running.size >= MAX_AT_ONCE) return TURN_MS;
    return Math.max(0, ...[...this.#running].map(({ startedAtMs }) => startedAtMs + TURN_MS - performance.now()));
  }
}
