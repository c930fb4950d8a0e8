import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { scratch } from "../../support/scratch.js";
import { onTestFinished } from "../cleanups.js";
import { chainOf, RESEARCH, startInstallation } from "../installation.js";
import { atMost, atMostTimes } from "../row.js";
import { cpuMs, pssMb, timeAndPeak } from "../usage.js";

const SETTLE_MS = 25_000;
/** One whole period of the default poll. */
const QUIET_MS = 60_000;

/** Half of the tasks run an agent, and half a command. */
const mixedPlans = (length) => Array.from({ length }, (_, n) => (n % 2 ? RESEARCH : chainOf(1)));

/** One installation at rest, then under 1,000 tasks, then at rest again. */
export async function idle() {
  useUnsharedNode();
  const repo = makeRepo({ "README.md": "An app\n" });
  const model = await startModel([say("All is well.")]);
  const { pids, runTasks } = await startInstallation({
    repos: [{ url: repo.url, test: "true" }],
    providers: [model.provider()],
    sandbox: { allow: ["true"] },
  });
  await sleep(SETTLE_MS);
  const cpuBeforeMs = cpuMs(pids);
  await sleep(QUIET_MS);
  const cpuPercent = ((cpuMs(pids) - cpuBeforeMs) / QUIET_MS) * 100;
  const idleMb = pssMb(pids);

  await runTasks(mixedPlans(20));
  const usual = await timeAndPeak(pids, () => runTasks(mixedPlans(100)));
  const tenfold = await timeAndPeak(pids, () => runTasks(mixedPlans(1000)));
  await sleep(QUIET_MS);
  const growth = (key) => ({ figure: tenfold[key], baseline: usual[key], target: atMostTimes(10) });
  return [
    { name: "Idle memory, all services and NATS", unit: "MB", figure: idleMb, target: atMost(350) },
    {
      name: "Idle memory after 1,000 tasks",
      unit: "MB",
      figure: pssMb(pids),
      baseline: idleMb,
      target: atMostTimes(1.1),
    },
    {
      name: "Idle CPU, of one core",
      unit: "%",
      figure: cpuPercent,
      target: { text: "< 1", holds: (used) => used < 1 },
    },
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
