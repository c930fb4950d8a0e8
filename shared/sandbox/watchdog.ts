import { readdirSync, readFileSync, statfsSync } from "node:fs";
import { freeBytes } from "#shared/base/disk.js";
import { type Ending, LIMITS } from "./result.js";
import { TEMPORARY_FOLDERS } from "./workspace-layout.js";

const INTERVAL_MS = 100;

/**
 * Watches the sums that no rlimit bounds, through the sandbox's own /proc, which lists every process in it however
 * it detached. Call it once the sandbox is built. Returns the function that stops it.
 */
export function watchLimits(initPid: number, memoryBytes: number, worktree: string, onBreach: (limit: Ending) => void) {
  let freeAtFirst: number | undefined;
  const isFillingDisk = () => {
    const free = freeBytes(worktree);
    freeAtFirst ??= free;
    return free < Math.min(LIMITS.freeDiskBytes, freeAtFirst / 2);
  };
  const timer = setInterval(() => {
    try {
      const breach =
        breachIn(`/proc/${initPid}/root`, memoryBytes) ?? (isFillingDisk() ? "file_size_limit" : undefined);
      if (breach) onBreach(breach);
    } catch {
      // The sandbox has just ended.
    }
  }, INTERVAL_MS);
  return () => clearInterval(timer);
}

function breachIn(root: string, memoryBytes: number): Ending | undefined {
  const processes = readdirSync(`${root}/proc`).flatMap((name) => (/^\d+$/.test(name) ? `${root}/proc/${name}` : []));
  if (processes.length > LIMITS.processes) return "process_limit";
  const statuses = processes.map((path) => readIfAlive(`${path}/status`));
  if (sum(statuses.map((status) => field(status, "Threads") ?? 0)) > LIMITS.threads) return "process_limit";

  const resident = statuses.map((status) => (field(status, "RssAnon") ?? 0) + (field(status, "RssShmem") ?? 0));
  const inTmpfs = sum(TEMPORARY_FOLDERS.map((folder) => usedBytes(root + folder)));
  if (sum(resident) * 1024 + inTmpfs <= memoryBytes) return undefined;
  // Forked processes share pages. Counting each page once is slow, so it is done only now.
  const proportional = processes.map((path, index) => {
    const rollup = readIfAlive(`${path}/smaps_rollup`);
    const anonymous = field(rollup, "Pss_Anon");
    return anonymous === undefined ? (resident[index] ?? 0) : anonymous + (field(rollup, "Pss_Shmem") ?? 0);
  });
  return sum(proportional) * 1024 + inTmpfs > memoryBytes ? "memory_limit" : undefined;
}

function readIfAlive(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}

function field(text: string, name: string): number | undefined {
  const at = text.indexOf(`\n${name}:`);
  return at < 0 ? undefined : Number.parseInt(text.slice(at + name.length + 2), 10);
}

function usedBytes(mountPoint: string): number {
  const { blocks, bfree, bsize } = statfsSync(mountPoint);
  return (blocks - bfree) * bsize;
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
