import { makeRepo } from "../../support/repo.js";
import { cleanUp } from "../cleanups.js";
import { startInstallation } from "../installation.js";
import { atMostTimes } from "../row.js";
import { pssMb } from "../usage.js";

/** From `up` on an empty data folder until every repo is mirrored and its check has run. */
async function firstLook(count) {
  const names = Array.from({ length: count }, (_, n) => `app-${n}`);
  const entries = names.map((name) => ({ url: makeRepo({ "README.md": `${name}\n` }, { name }).url, test: "true" }));
  const startedAt = performance.now();
  const { pids } = await startInstallation({ repos: entries });
  const taken = { ms: performance.now() - startedAt, mb: pssMb(pids) };
  await cleanUp();
  return taken;
}

export async function repos() {
  const [usual, tenfold] = [await firstLook(10), await firstLook(100)];
  const growth = (key) => ({ figure: tenfold[key], baseline: usual[key], target: atMostTimes(10) });
  return [
    { name: "100 repos against 10: time to check all", unit: "ms", ...growth("ms") },
    { name: "100 repos against 10: memory then", unit: "MB", ...growth("mb") },
  ];
}
