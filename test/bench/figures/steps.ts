import { spawn } from "node:child_process";
import { once } from "node:events";
import { makeRepo } from "../../support/repo.js";
import { cleanEnv, scratch } from "../../support/scratch.js";
import { chainOf, startInstallation } from "../installation.js";
import { elapsedMs, median, medians } from "../rounds.js";
import { atMostTimes } from "../row.js";
import { timeAndPeak } from "../usage.js";

const CHAIN = 100;
const LONGEST_CHAIN = 200;

export async function steps() {
  const repo = makeRepo({ "README.md": "An app\n" });
  const nightkeep = await startInstallation({ repos: [{ url: repo.url }], sandbox: { allow: ["true"] } });
  const runChain = (length) => nightkeep.runTasks([chainOf(length)]);
  const bareStep = await stepWithNoEngine(nightkeep, repo);
  const perStep = await medians(3, {
    figure: async () => (await elapsedMs(() => runChain(CHAIN))) / CHAIN,
    async baseline() {
      const startedAt = performance.now();
      for (let step = 0; step < CHAIN; step++) await bareStep();
      return (performance.now() - startedAt) / CHAIN;
    },
  });

  const [usual, tenfold] = [[], []];
  for (let round = 0; round < 3; round++) {
    usual.push(await timeAndPeak(nightkeep.pids, () => runChain(LONGEST_CHAIN / 10)));
    tenfold.push(await timeAndPeak(nightkeep.pids, () => runChain(LONGEST_CHAIN)));
  }
  const growth = (key) => ({
    figure: median(tenfold.map((run) => run[key])),
    baseline: median(usual.map((run) => run[key])),
    target: atMostTimes(10),
  });
  return [
    { name: "Time per step, in a chain of 100", unit: "ms", ...perStep, target: atMostTimes(1.5) },
    { name: "200 steps against 20: time", unit: "ms", ...growth("ms") },
    { name: "200 steps against 20: peak memory", unit: "MB", ...growth("peakMb") },
  ];
}

/** The smallest call of bubblewrap, `git status`, and a small stored publish to the same NATS before and after. */
async function stepWithNoEngine({ bus }, repo) {
  const env = cleanEnv(scratch());
  const records = await bus.js.views.kv("baseline");

  async function run(program, argv, options) {
    const child = spawn(program, argv, options);
    for (const stream of child.stdio) stream?.resume();
    const [code] = await once(child, "close");
    if (code !== 0) throw new Error(`${program} exited with ${code}`);
  }
  return async () => {
    await records.put("step", "running");
    await run("bwrap", ["--unshare-all", "--ro-bind", "/", "/", "true"], { env });
    await run("git", ["status", "--porcelain"], { cwd: repo.dir, env });
    await records.put("step", "done");
  };
}
