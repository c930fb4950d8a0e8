/** Lets a loop sleep until something may have changed. Waking it while nobody waits ends the next wait at once. */
export class Wakeup {
  #isPending = false;
  readonly #waiters = new Set<() => void>();

  readonly wake = (): void => {
    this.#isPending = this.#waiters.size === 0;
    for (const wake of [...this.#waiters]) wake();
  };

  /** Resolves when woken, after `timeoutMs` of real time, or on abort. It never rejects. */
  wait(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    if (this.#isPending || signal?.aborted) {
      this.#isPending = false;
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
  return new Wakeup().wait(ms, signal);
}
