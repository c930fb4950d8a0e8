import { setTimeout as sleep } from "node:timers/promises";
import { startGitHttp } from "../../support/git-http.js";
import { makeRepo } from "../../support/repo.js";
import { cleanUp } from "../cleanups.js";
import { startInstallation } from "../installation.js";
import { atMost, atMostTimes } from "../row.js";
import { cpuMs, pssMb } from "../usage.js";

/** One period of the default poll. */
const POLL_MS = 60_000;

async function idleCpuPercent(pids) {
  await sleep(POLL_MS);
  const beforeMs = cpuMs(pids);
  await sleep(2 * POLL_MS);
  return ((cpuMs(pids) - beforeMs) / (2 * POLL_MS)) * 100;
}

/** From `up` on an empty data folder until every repo is mirrored and its check has run. */
async function firstLook(count, atRest, urlOf = (repo) => repo.url) {
  const names = Array.from({ length: count }, (_, n) => `app-${n}`);
  const entries = names.map((name) => ({ url: urlOf(makeRepo({ "README.md": `${name}\n` }, { name })), test: "true" }));
  const startedAt = performance.now();
  const { pids } = await startInstallation({ repos: entries });
  const taken = { ms: performance.now() - startedAt, mb: pssMb(pids), atRest: await atRest?.(pids) };
  await cleanUp();
  return taken;
}

export async function repos() {
  const [usual, tenfold] = [await firstLook(10), await firstLook(100, idleCpuPercent)];
  const overHttp = await firstLook(100, idleCpuPercent, (await startGitHttp()).urlOf);
  const growth = (key) => ({ figure: tenfold[key], baseline: usual[key], target: atMostTimes(10) });
  return [
    { name: "100 repos against 10: time to check all", unit: "ms", ...growth("ms") },
    { name: "100 repos against 10: memory then", unit: "MB", ...growth("mb") },
    {
      name: "Idle CPU with 100 repos on this machine, of one core",
      unit: "%",
      figure: tenfold.atRest,
      target: atMost(3),
    },
    { name: "The same, with remotes over HTTP", unit: "%", figure: overHttp.atRest, target: atMost(3) },
  ];
}
