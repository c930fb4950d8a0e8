import { setTimeout as sleep } from "node:timers/promises";
import { say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { RESEARCH, startInstallation } from "../installation.js";
import { elapsedMs } from "../rounds.js";
import { atLeastTimes } from "../row.js";

/** Both sides work for as long, so that the start and the end of the run weigh the same on both. */
const TASKS_PER_EXECUTOR = 16;
const REPLY_MS = 4000;
const AGENTS_PER_EXECUTOR = 2;

export async function executors() {
  const repo = makeRepo({ "README.md": "An app\n" });
  const model = await startModel([() => sleep(REPLY_MS, say("All is well."))]);

  async function tasksPerMinute(copies) {
    const agents = copies * AGENTS_PER_EXECUTOR;
    const { stack, runTasks } = await startInstallation({
      repos: [{ url: repo.url }],
      providers: [model.provider()],
      limits: { max_concurrent_agents: agents },
    });
    const more = Array.from({ length: copies - 1 }, () => stack.start("executor"));
    await Promise.all(more);
    await runTasks(Array(agents).fill(RESEARCH));
    const tasks = Array(copies * TASKS_PER_EXECUTOR).fill(RESEARCH);
    return (tasks.length / (await elapsedMs(() => runTasks(tasks)))) * 60_000;
  }

  const rates = { baseline: await tasksPerMinute(1), figure: await tasksPerMinute(4) };
  return [
    { name: "Tasks that wait on the model, 4 executors against 1", unit: "/min", ...rates, target: atLeastTimes(3.5) },
  ];
}
