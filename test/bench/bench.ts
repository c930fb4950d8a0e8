import { execFileSync } from "node:child_process";
import { cpus, loadavg, totalmem } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { findNatsProgram } from "#services/cli/stack/local-nats.js";
import { table } from "#services/cli/table.js";
import { cleanUp } from "./cleanups.js";
import { executors } from "./figures/executors.js";
import { firstRequest } from "./figures/first-request.js";
import { history } from "./figures/history.js";
import { idle } from "./figures/idle.js";
import { largeRepo } from "./figures/large-repo.js";
import { listing } from "./figures/listing.js";
import { prompt } from "./figures/prompt.js";
import { repos } from "./figures/repos.js";
import { startUp } from "./figures/start-up.js";
import { steps } from "./figures/steps.js";
import { storm } from "./figures/storm.js";
import { tokens } from "./figures/tokens.js";
import { cellsOf, HEADERS } from "./row.js";

const BENCHMARKS = {
  "large-repo": largeRepo,
  steps,
  "first-request": firstRequest,
  storm,
  idle,
  "start-up": startUp,
  listing,
  history,
  executors,
  prompt,
  tokens,
  repos,
};
const TIME_LIMIT_MS = 3_600_000;

const load = () => `load ${loadavg()[0].toFixed(1)}`;

async function machine() {
  const nats = execFileSync((await findNatsProgram(process.env)).path, ["--version"], { encoding: "utf8" }).trim();
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return [`${cpus().length} × ${cpus()[0].model}`, memory, `Node ${process.version}`, nats, load()].join(", ");
}

async function run(name) {
  const startedAt = performance.now();
  const overdue = sleep(TIME_LIMIT_MS, undefined, { ref: false }).then(() => Promise.reject(new Error("Timed out")));
  try {
    const rows = await Promise.race([BENCHMARKS[name](), overdue]);
    await cleanUp();
    console.log(`\n${name} (${Math.round((performance.now() - startedAt) / 1000)} s, ${load()})`);
    console.log(table(HEADERS, rows.map(cellsOf)));
  } catch (error) {
    await cleanUp({ hasFailed: true });
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  }
}

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from ${Object.keys(BENCHMARKS).join(", ")}.`);
  process.exit(2);
}
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => cleanUp().finally(() => process.exit(1)));

console.log(await machine());
for (const name of asked.length > 0 ? asked : Object.keys(BENCHMARKS)) await run(name);
process.exit();
