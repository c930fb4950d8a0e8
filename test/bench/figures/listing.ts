import { taskId } from "#shared/domain/task/new-task.js";
import { createTask, latestTasks } from "#shared/store/tasks.js";
import { makeRepo } from "../../support/repo.js";
import { bareNodeMs } from "../bare-node.js";
import { chainOf, startInstallation } from "../installation.js";
import { elapsedMs, medians } from "../rounds.js";
import { atMostTimes } from "../row.js";
import { untilAtRest } from "../usage.js";

const STORED = 10_000;
const STORED_AT_ONCE = 100;

/** The stored tasks are copies of one that really ran. The services read all their events before the timing starts. */
export async function listing() {
  const repo = makeRepo({ "README.md": "An app\n" });
  const { stack, bus, pids, runTasks } = await startInstallation({
    repos: [{ url: repo.url }],
    sandbox: { allow: ["true"] },
  });
  await runTasks([chainOf(3)]);
  const [original] = await latestTasks(bus, 1);
  for (let first = 0; first < STORED; first += STORED_AT_ONCE) {
    const ids = Array.from({ length: STORED_AT_ONCE }, (_, n) => taskId("copy", first + n));
    await Promise.all(ids.map((id) => createTask(bus, { ...original, id })));
  }
  await untilAtRest(pids);

  async function list() {
    const { code, stdout, stderr } = await stack.cli(["tasks"]);
    if (code !== 0 || !stdout.includes(taskId("copy", STORED - 1))) throw new Error(`tasks failed: ${stderr}`);
  }
  const times = await medians(9, { figure: () => elapsedMs(list), baseline: bareNodeMs });
  return [{ name: "`tasks` with 10,000 stored", unit: "ms", ...times, target: atMostTimes(15) }];
}
