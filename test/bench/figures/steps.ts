import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { openMirror } from "#shared/git/mirror.js";
import { invocationOf } from "#shared/sandbox/invocation.js";
import { openWorkspace } from "#shared/sandbox/workspace.js";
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

/** bubblewrap with the product's arguments, `git status`, and a small write to the same NATS before and after. */
async function stepWithNoEngine({ bus, config }, repo) {
  const dataDir = scratch();
  const mirror = await openMirror(dataDir, config.repos[0]);
  const { commit } = await mirror.fetch();
  const place = { dataDir, cacheDir: join(dataDir, "cache"), mirror, commit, setupCommit: commit };
  const { workspace } = await openWorkspace({ ...place, repo: config.repos[0], sandbox: config.sandbox });
  const { args, env } = await invocationOf(workspace, { argv: ["true"], tier: "execute" });
  const records = await bus.js.views.kv("baseline");
  let revision = await records.create("step", "pending");

  async function run(program, argv, options) {
    const child = spawn(program, argv, options);
    for (const stream of child.stdio) stream?.resume();
    const [code] = await once(child, "close");
    if (code !== 0) throw new Error(`${program} exited with ${code}`);
  }
  return async () => {
    revision = await records.update("step", "running", revision);
    await run("bwrap", args, { env, stdio: ["ignore", "pipe", "pipe", "pipe", "pipe"] });
    await run("git", ["status", "--porcelain"], { cwd: repo.dir, env: cleanEnv(dataDir) });
    revision = await records.update("step", "done", revision);
  };
}
