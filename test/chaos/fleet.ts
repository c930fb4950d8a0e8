import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFailed } from "vitest";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { hasEnded } from "#shared/domain/task/task.js";
import { getTask, taskStore } from "#shared/store/tasks.js";
import { inBackground, openBus } from "../support/bus.js";
import { makeStack } from "../support/stack.js";
import { until } from "../support/wait.js";
import { worktreesOf } from "./leftovers.js";
import { jobIn } from "./workload.js";

/** Two copies of every service, each a process with its own data folder, which is on `disk` if that is given. */
export async function startFleet(workload, nats, { replicas = 1, disk = undefined } = {}) {
  const stack = await makeStack({ config: workload.config, nats, env: { MODEL_KEY: "made-up" } });
  const lives = [];
  const launch = (name, data = undefined) => lives[lives.push(stack.launch(name, { data })) - 1];
  const copies = SERVICE_NAMES.flatMap((name) =>
    [0, 1].map((copy) => launch(name, disk && join(disk, `${name}-${copy}`))),
  );
  const killed = new Set();
  onTestFailed(() => {
    const folder = process.env.CHAOS_LOGS;
    if (folder)
      for (const run of lives) writeFileSync(join(folder, `${run.name}-${run.pid}.log`), run.stdout + run.stderr);
  });

  const bus = await openBus(nats, { replicas });
  const tasks = new Map();
  const onChange = (id, task) => tasks.set(id, task);
  inBackground((signal) => taskStore(bus).watch({ signal, onChange }));
  const taskOf = (job) => [...tasks.values()].find(({ goal }) => jobIn(goal) === job);
  workload.readFencesWith(
    async (job) => (await getTask(bus, (await until(`${job} is seen`, () => taskOf(job))).id)).fence,
  );
  await Promise.all(copies.map((copy) => copy.ready()));

  const resting = () => [...tasks.values()].filter(({ state }) => state === "offered" || hasEnded(state));
  /** Fails as soon as a service exits by itself, and says where the tasks stand if the wait is in vain. */
  const waitUntil = (what, probe) =>
    until(what, () => {
      const lost = lives.find((run) => !run.isRunning && !killed.has(run));
      if (lost) throw new Error(`${lost.name} exited by itself:\n${lost.stdout.slice(-3000)}${lost.stderr}`);
      return probe();
    }).catch((error) => {
      const lines = [...tasks.values()].filter(({ state }) => state !== "offered");
      throw new Error(
        [
          error.message,
          ...lines.map((t) => `${t.id} ${t.goal}: ${t.state}, ${t.stage}, ${t.holder}. ${t.reason}`),
        ].join("\n"),
      );
    });

  return {
    stack,
    bus,
    tasks,
    copies,
    waitUntil,
    /** How often a task was taken from a holder that had gone. */
    takeovers: () => lives.flatMap((run) => run.logs()).filter(({ msg }) => /its lease was freed/.test(msg)).length,
    /** Kills copy `which`, or for a service that has worktrees, one that is at work if one soon is. */
    async killAndRestart(name, which) {
      const pair = copies.filter((copy) => copy.name === name);
      const atWork = () => [pair[which], ...pair].find((copy) => worktreesOf(copy).length > 0);
      const hasWorktrees = name === "executor" || name === "verifier";
      const victim = (hasWorktrees && (await until("one works", atWork, 5000).catch(() => undefined))) || pair[which];
      killed.add(victim);
      await victim.kill();
      copies[copies.indexOf(victim)] = launch(name, victim.data);
    },
    async waitForAllToRest() {
      for (let count = 1; count <= workload.jobs.length; count++) {
        await waitUntil(`${count} tasks are offered or have ended`, () => resting().length >= count);
      }
    },
  };
}
