/** A timer that gives up on a provider that has gone silent. */
export interface StallWatch {
  signal: AbortSignal;
  heard(): void;
  stop(): void;
}

export function watchForStall(timeoutMs: number): StallWatch {
  const stall = new AbortController();
  const timer = setTimeout(() => stall.abort(), timeoutMs);
  return { signal: stall.signal, heard: () => timer.refresh(), stop: () => clearTimeout(timer) };
}
