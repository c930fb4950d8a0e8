import type { Command } from "commander";
import { retryTask } from "#shared/app/actions.js";
import type { Bus } from "#shared/bus/connect.js";
import { loadConfig } from "#shared/config/load.js";
import { addExamples } from "../examples.js";
import { actOnTask } from "../task-action.js";
import { waitForTask } from "../wait-for-task.js";
import { withBus } from "../with-bus.js";

function retry(id: string, { note, wait }: { note?: string; wait?: boolean }): Promise<void> {
  const config = loadConfig();
  const reopen = (bus: Bus) => retryTask(bus, config, id, note, Date.now());
  return wait ? withBus(async (bus) => waitForTask(bus, config, await reopen(bus))) : actOnTask(reopen, config);
}

export function define(command: Command): void {
  command
    .argument("<id>", "a task's id, or any unique prefix")
    .option("--note <text>", "tell the agent this, and go on from the last candidate")
    .option("--wait", "follow it, as `run --wait` does")
    .action(retry);
  addExamples(command, {
    "nightkeep retry 3fa9": "start afresh from the branch's head",
    'nightkeep retry 3fa9 --note "Keep the old function as an alias"': "steer its last candidate",
  });
}
