import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `probe` gives something truthy, and returns that. */
export async function until(what, probe, timeoutMs = 120_000) {
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 1.5, 200)) {
    const value = await probe();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}`);
    await sleep(pauseMs);
  }
}
