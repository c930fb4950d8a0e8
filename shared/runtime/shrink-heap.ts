import { getHeapStatistics } from "node:v8";

const LOOK_EVERY_MS = 15_000;
/** Less work than this between two looks is rest: pings, leases and polls. */
const REST_MS = 100;
/** A collection takes tens of milliseconds, which only this much work or growth since the last one pays for. */
const WORTH_COLLECTING = { workMs: 1000, bytes: 3 * 2 ** 20 };

/**
 * Gives this thread's spare heap back to the system once it rests after starting or working. Left alone, V8 keeps
 * the heap of its busiest moment for minutes or for good.
 */
export function shrinkHeapAtRest(): void {
  const workedMs = () => performance.eventLoopUtilization().active;
  const heapBytes = () => getHeapStatistics().total_physical_size;
  let atLastLookMs = workedMs();
  let shrunk = { workMs: 0, bytes: 0 };
  setInterval(async () => {
    const isWorthIt =
      workedMs() - shrunk.workMs > WORTH_COLLECTING.workMs || heapBytes() - shrunk.bytes > WORTH_COLLECTING.bytes;
    if (isWorthIt && workedMs() - atLastLookMs < REST_MS) {
      // A Node built without the inspector only keeps more memory.
      await collectAll().catch(() => {});
      shrunk = { workMs: workedMs(), bytes: heapBytes() };
    }
    atLastLookMs = workedMs();
  }, LOOK_EVERY_MS).unref();
}

/** Unlike `gc()`, this also compacts the heap and unmaps its free pages. The session is in-process and opens no port. */
async function collectAll(): Promise<void> {
  const { Session } = await import("node:inspector/promises");
  const session = new Session();
  session.connect();
  await session.post("HeapProfiler.collectGarbage");
  // V8 may still be inside the task that answered.
  setImmediate(() => session.disconnect());
}
