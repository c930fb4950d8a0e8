/** Lets a loop sleep until something may have changed. A ring with nobody waiting ends the next wait at once. */
export class Bell {
  #rung = false;
  readonly #waiters = new Set<() => void>();

  readonly ring = (): void => {
    this.#rung = this.#waiters.size === 0;
    for (const wake of [...this.#waiters]) wake();
  };

  /** Resolves at a ring, after `timeoutMs` of real time, or on abort. It never rejects. */
  wait(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    if (this.#rung || signal?.aborted) {
      this.#rung = false;
      return Promise.resolve();
    }
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        this.#waiters.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, timeoutMs);
      signal?.addEventListener("abort", wake);
      this.#waiters.add(wake);
    });
  }
}

/** Sleeps in real time, and ends early, without an error, on abort. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Bell().wait(ms, signal);
}
