import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { scratch } from "../../support/scratch.js";
import { onTestFinished } from "../cleanups.js";
import { chainOf, RESEARCH, startInstallation } from "../installation.js";
import { atMost, atMostTimes } from "../row.js";
import { cpuMs, pssMb, timeAndPeak } from "../usage.js";

/** Until then the threads are still collecting their heaps. */
const AFTER_START_MS = 60_000;
/** NATS keeps ids for two minutes, and frees its buffers at Go's second collection after their use. */
const AFTER_WORK_MS = 180_000;
/** Two periods of the default poll, and one of Go's collector. */
const QUIET_MS = 120_000;
const UNDER_ONE = { text: "< 1", holds: (used) => used < 1 };

/** Half of the tasks run an agent, and half a command. */
const mixedPlans = (length) => Array.from({ length }, (_, n) => (n % 2 ? RESEARCH : chainOf(1)));

/** One installation at rest, then under 1,000 tasks, then at rest again. */
export async function idle() {
  useUnsharedNode();
  const repo = makeRepo({ "README.md": "An app\n" });
  const model = await startModel([say("All is well.")]);
  const { pids, natsPid, pidOf, runTasks } = await startInstallation({
    repos: [{ url: repo.url, test: "true" }],
    providers: [model.provider()],
    sandbox: { allow: ["true"] },
  });
  const parts = [["NATS", natsPid], ...SERVICE_NAMES.map((name) => [name, pidOf(name)])];

  async function atRest(settleMs) {
    await sleep(settleMs);
    const cpuBeforeMs = cpuMs(pids);
    await sleep(QUIET_MS);
    const cpuPercent = ((cpuMs(pids) - cpuBeforeMs) / QUIET_MS) * 100;
    return { cpuPercent, mb: pssMb(pids), partsMb: parts.map(([, pid]) => pssMb([pid])) };
  }

  const before = await atRest(AFTER_START_MS);
  await runTasks(mixedPlans(20));
  await sleep(AFTER_START_MS);
  const afterFewMb = pssMb(pids);
  const usual = await timeAndPeak(pids, () => runTasks(mixedPlans(100)));
  const tenfold = await timeAndPeak(pids, () => runTasks(mixedPlans(1000)));
  const after = await atRest(AFTER_WORK_MS);

  const memory = (name, figure, baseline, target) => ({ name, unit: "MB", figure, baseline, target });
  const cpu = (name, { cpuPercent }) => ({ name, unit: "%", figure: cpuPercent, target: UNDER_ONE });
  const growth = (key) => ({ figure: tenfold[key], baseline: usual[key], target: atMostTimes(10) });
  return [
    memory("Idle memory, all services and NATS", before.mb, undefined, atMost(300)),
    memory("Idle memory after 1,000 tasks", after.mb, before.mb, atMostTimes(1.1)),
    ...parts.map(([name], n) => memory(`- ${name}`, after.partsMb[n], before.partsMb[n])),
    memory("- against the level after the first 20 tasks", after.mb, afterFewMb),
    cpu("Idle CPU, of one core", before),
    cpu("Idle CPU after 1,000 tasks", after),
    { name: "1,000 tasks against 100: time", unit: "ms", ...growth("ms") },
    { name: "1,000 tasks against 100: peak memory", unit: "MB", ...growth("peakMb") },
  ];
}

/** PSS divides a program's pages among all who run it, so other Node processes would make the figure smaller. */
function useUnsharedNode() {
  const shared = process.execPath;
  const folder = join(scratch(), "bin");
  mkdirSync(folder);
  process.execPath = join(folder, "node");
  copyFileSync(shared, process.execPath);
  onTestFinished(() => {
    process.execPath = shared;
  });
}
