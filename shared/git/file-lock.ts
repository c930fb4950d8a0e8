import { spawn } from "node:child_process";
import { once } from "node:events";
import { open, stat } from "node:fs/promises";
import { hostPath } from "./program.js";

export interface LockOptions {
  shared?: boolean;
  /** Give up at once if another holds the lock. */
  ifFree?: boolean;
  signal?: AbortSignal;
}

const BUSY = 75;
const WAIT_SECONDS = 4 * 3600;

/**
 * Runs `work` under flock(2), which holds between threads and processes and ends with its holder, however that dies.
 * The lock belongs to our open file, so it outlasts the `flock` program that takes it. A holder may delete the file.
 */
export async function withFileLock<T>(
  path: string,
  work: () => Promise<T>,
  options?: Omit<LockOptions, "ifFree">,
): Promise<T>;
export async function withFileLock<T>(
  path: string,
  work: () => Promise<T>,
  options: LockOptions,
): Promise<T | undefined>;
export async function withFileLock<T>(path: string, work: () => Promise<T>, options: LockOptions = {}) {
  const wait = options.ifFree ? "--nonblock" : `--timeout=${WAIT_SECONDS}`;
  const args = [options.shared ? "--shared" : "--exclusive", wait, `--conflict-exit-code=${BUSY}`, "3"];
  for (;;) {
    const file = await open(path, "a");
    try {
      const locker = spawn("flock", args, {
        stdio: ["ignore", "ignore", "ignore", file.fd],
        env: { PATH: hostPath() },
        signal: options.signal,
      });
      const [exitCode] = await once(locker, "exit");
      if (exitCode === BUSY && options.ifFree) return undefined;
      if (exitCode !== 0) throw new Error(`Could not lock ${path}: flock ended with ${exitCode}`);
      const current = await stat(path).catch(() => undefined);
      if (current?.ino === (await file.stat()).ino) return await work();
    } finally {
      await file.close();
    }
  }
}
