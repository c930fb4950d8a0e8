import { stopRequested } from "#shared/runtime/stop-request.js";
import { printFailure } from "./output.js";

/** Runs work that a request to stop aborts. What it throws after that is only the abort, so `interrupted` is said instead. */
export async function untilStopped(interrupted: string, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const stop = new AbortController();
  void stopRequested().then(() => stop.abort());
  await work(stop.signal).catch((error) => {
    if (!stop.signal.aborted) throw error;
    printFailure(interrupted);
  });
}
