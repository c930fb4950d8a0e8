import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isAlive } from "../support/process.js";

/** /proc counts in hundredths of a second on every Linux. */
const TICK_MS = 10;
const SAMPLE_EVERY_MS = 500;

function sumOver(pids, file, read) {
  return pids.reduce((sum, pid) => {
    try {
      return sum + read(readFileSync(`/proc/${pid}/${file}`, "utf8"));
    } catch (error) {
      if (isAlive(pid)) throw error;
      return sum;
    }
  }, 0);
}

/** Proportional set size, in millions of bytes. */
export function pssMb(pids) {
  return sumOver(pids, "smaps_rollup", (text) => (Number(/^Pss:\s+(\d+)/m.exec(text)[1]) * 1024) / 1e6);
}

/** User and system time so far, with that of the children that have ended. */
export function cpuMs(pids) {
  const ticksOf = (text) => text.slice(text.lastIndexOf(")")).split(" ").slice(12, 16);
  return sumOver(pids, "stat", (text) => ticksOf(text).reduce((sum, ticks) => sum + Number(ticks) * TICK_MS, 0));
}

/** What has been written to files so far, with what the children that have ended wrote, in millions of bytes. */
export function writtenMb(pids) {
  return sumOver(pids, "io", (text) => Number(/^write_bytes: (\d+)/m.exec(text)[1]) / 1e6);
}

/** Resolves once the processes have used under a tenth of a core for a second. */
export async function untilAtRest(pids) {
  for (let beforeMs = Number.NEGATIVE_INFINITY; cpuMs(pids) - beforeMs >= 100; await sleep(1000))
    beforeMs = cpuMs(pids);
}

/** How long `work` took, and the most memory that the processes held meanwhile. */
export async function timeAndPeak(pids, work) {
  let peakMb = 0;
  const sample = () => {
    peakMb = Math.max(peakMb, pssMb(pids));
  };
  const sampler = setInterval(sample, SAMPLE_EVERY_MS);
  const startedAt = performance.now();
  await work().finally(() => clearInterval(sampler));
  const ms = performance.now() - startedAt;
  sample();
  return { ms, peakMb };
}
