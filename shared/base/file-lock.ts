import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, fstatSync, openSync } from "node:fs";
import { stat } from "node:fs/promises";
import { messageOf, Problem } from "./problem.js";
import { hostPath } from "./program.js";

/** A kernel lock. It belongs to the open file, so it ends with the last process that holds `fd`, however that dies. */
export interface FileLock {
  fd: number;
  release(): void;
}

export interface LockOptions {
  shared?: boolean;
  /** By default a taken lock is not waited for. */
  waitMs?: number;
  signal?: AbortSignal;
}

const TAKEN = 75;

/**
 * Locks an open file, or changes the kind of its lock. Node has no flock(2), so flock(1) does it on our descriptor.
 * Every service's main thread calls this once, and would hold execa for good.
 */
export async function lockDescriptor(fd: number, options: LockOptions = {}): Promise<boolean> {
  const { shared = false, waitMs = 0, signal } = options;
  const args = [
    shared ? "--shared" : "--exclusive",
    `--timeout=${waitMs / 1000}`,
    `--conflict-exit-code=${TAKEN}`,
    "3",
  ];
  const flock = spawn("flock", args, { stdio: ["ignore", "ignore", "ignore", fd], env: { PATH: hostPath() }, signal });
  const [code] = await once(flock, "exit").catch((error) => {
    if (signal?.aborted) throw error;
    throw new Problem(`Cannot run flock (${messageOf(error)}).`, "Install util-linux, and keep /usr/bin on PATH.");
  });
  if (code === 0 || code === TAKEN) return code === 0;
  throw new Problem("The data folder does not support file locks.", "Point NIGHTKEEP_DATA at a local disk.");
}

/** Gives nothing if another holder has the lock. */
export async function lockFile(path: string, options?: LockOptions): Promise<FileLock | undefined> {
  const fd = openSync(path, "a", 0o600);
  let isHeld = false;
  try {
    isHeld = await lockDescriptor(fd, options);
  } finally {
    if (!isHeld) closeSync(fd);
  }
  return isHeld ? { fd, release: () => closeSync(fd) } : undefined;
}

type Waiting = Omit<LockOptions, "waitMs">;
/** With `ifFree` it gives up at once if another holds the lock. */
type Trying = Waiting & { ifFree?: boolean };

const WAIT_MS = 4 * 3_600_000;

/**
 * Takes flock(2), which holds between threads and processes and ends with its holder, however that dies. The lock
 * belongs to our open file, so it outlasts the `flock` program that takes it. A holder may delete the file.
 */
export async function takeFileLock(
  path: string,
  { shared, ifFree, signal }: Trying = {},
): Promise<FileLock | undefined> {
  for (;;) {
    const lock = await lockFile(path, { shared, waitMs: ifFree ? 0 : WAIT_MS, signal });
    if (!lock && ifFree) return undefined;
    if (!lock) throw new Error(`Gave up waiting for the lock on ${path}`);
    const current = await stat(path).catch(() => undefined);
    if (current?.ino === fstatSync(lock.fd).ino) return lock;
    lock.release();
  }
}

export async function withFileLock<T>(path: string, work: () => Promise<T>, options?: Waiting): Promise<T>;
export async function withFileLock<T>(path: string, work: () => Promise<T>, options: Trying): Promise<T | undefined>;
export async function withFileLock<T>(path: string, work: () => Promise<T>, options?: Trying) {
  const lock = await takeFileLock(path, options);
  try {
    return lock && (await work());
  } finally {
    lock?.release();
  }
}
