import { open, stat } from "node:fs/promises";
import { type LockOptions, lockDescriptor } from "#shared/service/file-lock.js";

type Waiting = Omit<LockOptions, "waitMs">;
/** With `ifFree` it gives up at once if another holds the lock. */
type Trying = Waiting & { ifFree?: boolean };

const WAIT_MS = 4 * 3_600_000;

/**
 * Runs `work` under flock(2), which holds between threads and processes and ends with its holder, however that dies.
 * The lock belongs to our open file, so it outlasts the `flock` program that takes it. A holder may delete the file.
 */
export async function withFileLock<T>(path: string, work: () => Promise<T>, options?: Waiting): Promise<T>;
export async function withFileLock<T>(path: string, work: () => Promise<T>, options: Trying): Promise<T | undefined>;
export async function withFileLock<T>(path: string, work: () => Promise<T>, options: Trying = {}) {
  const { shared, ifFree, signal } = options;
  for (;;) {
    const file = await open(path, "a");
    try {
      const isHeld = await lockDescriptor(file.fd, { shared, waitMs: ifFree ? 0 : WAIT_MS, signal });
      if (!isHeld && ifFree) return undefined;
      if (!isHeld) throw new Error(`Gave up waiting for the lock on ${path}`);
      const current = await stat(path).catch(() => undefined);
      if (current?.ino === (await file.stat()).ino) return await work();
    } finally {
      await file.close();
    }
  }
}
