import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { deferred } from "#shared/base/deferred.js";
import { openMirror } from "#shared/git/mirror.js";
import { latestAudit } from "#shared/store/audit.js";
import { readQueue } from "#shared/store/queue.js";
import { askForChecks, waitForReport } from "#shared/store/repos.js";
import { signalsSettled } from "#shared/store/signals-settled.js";
import { say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { cleanEnv, scratch } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { startInstallation } from "../installation.js";
import { median, medians } from "../rounds.js";

const FILES = 1000;
const ALLOWANCE_MS = 250;
const CHECK = "node --test";
/** By hand, the head is checked, and its failure is reproduced. Each has a checkout, and the agent has another. */
const CHECKS = 2;
const CHECKOUTS = 3;

const testOf = (answer) => `require("node:test")("the answer", () => require("node:assert").equal(${answer}, 42));\n`;

export async function firstRequest() {
  const source = (n) => [`src/part-${n % 25}/file-${n}.js`, `export const value = ${n};\n`.repeat(80)];
  const repo = makeRepo(Object.fromEntries(Array.from({ length: FILES - 1 }, (_, n) => source(n))));
  const setAnswer = (answer) => repo.commit({ "answer.test.js": testOf(answer) });
  setAnswer(42);
  let asked = deferred();
  const model = await startModel(() => {
    asked.resolve(performance.now());
    return say("The answer is 41.");
  });
  const { stack, bus, config } = await startInstallation({
    repos: [{ url: repo.url, test: CHECK, poll: "1h" }],
    providers: [model.provider()],
    planner: { observer: false },
    filter: { max_hourly: 1000, cooldowns: { check_failed: 0 } },
    limits: { max_attempts: 1 },
  });

  const checksRun = [];
  async function untilRequest({ isFetched }) {
    const commit = setAnswer(41);
    for (const service of isFetched ? ["verifier", "executor"] : []) {
      await (await openMirror(join(stack.data, service, "0"), config.repos[0])).fetch();
    }
    asked = deferred();
    const sentAt = performance.now();
    bus.nats.publish("nightkeep.signal.check_failed", JSON.stringify({ key: "test" }));
    const tookMs = (await asked.promise) - sentAt;

    await until("the task has ended", async () => (await readQueue(bus)).length === 0);
    const isCheck = ({ action, detail }) => action === "command" && detail.includes(commit.slice(0, 8));
    checksRun.push((await latestAudit(bus, 100)).filter(isCheck).length);
    setAnswer(42);
    await waitForReport(bus, repo.name, await askForChecks(bus, repo.name), AbortSignal.timeout(60_000));
    await until("all signals are decided", () => signalsSettled(bus, config, Date.now()));
    // Or their removal would fall into the next measure's time.
    await until("the checkouts are gone", () =>
      ["workspaces", "trash"].every((folder) => readdirSync(join(stack.data, "verifier/0", folder)).length === 0),
    );
    return tookMs;
  }

  const parent = scratch();
  function baseline() {
    const startedAt = performance.now();
    for (let count = 0; count < CHECKOUTS; count++) {
      const cwd = mkdtempSync(join(parent, "checkout-"));
      const env = cleanEnv(parent, { GIT_DIR: repo.url, GIT_WORK_TREE: cwd, GIT_INDEX_FILE: `${cwd}.index` });
      execFileSync("git", ["read-tree", "--reset", "-u", "HEAD"], { cwd, env });
      if (count < CHECKS) spawnSync("sh", ["-c", CHECK], { cwd, env: cleanEnv(parent) });
    }
    return performance.now() - startedAt;
  }

  const target = { text: `≤ +${ALLOWANCE_MS} ms`, holds: (ms, baselineMs) => ms <= baselineMs + ALLOWANCE_MS };
  const times = await medians(11, {
    warm: () => untilRequest({ isFetched: true }),
    baseline,
    fetching: () => untilRequest({ isFetched: false }),
  });
  const row = (name, figure) => ({ name, unit: "ms", figure, baseline: times.baseline });
  return [
    { ...row("Signal to first model request, warm", times.warm), target },
    row("- with the commit still to fetch", times.fetching),
    { name: "- runs of the check before it", unit: "runs", figure: median(checksRun), baseline: CHECKS },
  ];
}
