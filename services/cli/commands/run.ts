import { type Command, InvalidArgumentError } from "commander";
import { submitTask } from "#shared/app/actions.js";
import { parseCount } from "#shared/base/quantity.js";
import type { Bus } from "#shared/bus/connect.js";
import { loadConfig } from "#shared/config/load.js";
import { loadPlan } from "#shared/config/plan-file.js";
import { actOnTask, waitForTask } from "../follow-task.js";
import { addExamples, say } from "../output.js";
import { withBus } from "../with-bus.js";

interface RunFlags {
  plan?: string;
  repo?: string;
  toolCalls?: number;
  type?: string;
  priority?: number;
  wait?: boolean;
}

function parseToolCalls(text: string): number {
  const count = parseCount(text);
  if (count === undefined) throw new InvalidArgumentError("Give a whole number, 0 or more.");
  return count;
}

function parsePriority(text: string): number {
  if (!/^p?[0-4]$/i.test(text.trim())) throw new InvalidArgumentError("Give a number from 0 (first) to 4 (last).");
  return Number(text.trim().at(-1));
}

async function run(words: string[], { plan: planName, wait, ...options }: RunFlags): Promise<void> {
  const config = loadConfig();
  const plan = planName === undefined ? undefined : await loadPlan(planName);
  const submit = (bus: Bus) =>
    submitTask(bus, config, { ...options, goal: words.join(" "), plan, planName }, Date.now());
  if (!wait) return actOnTask(submit, config);
  await withBus(async (bus) => {
    const task = await submit(bus);
    say(`Following task ${task.id}. Ctrl-C stops following, and leaves the task to go on.`);
    await waitForTask(bus, config, task);
  });
}

export function define(command: Command): void {
  command
    .description("Submit a task. With no plan, an agent may edit the whole repo, and green checks must stay green.")
    .argument("[goal...]", "what to do; it may also stand in the plan")
    .option("--plan <file>", "a plan in TOML: scope, success criteria, budget, steps")
    .option("--repo <name>", "which repo, where there are several")
    .option("--tool-calls <count>", "the cap on tool calls for each attempt", parseToolCalls)
    .option("--type <label>", "the task's type, which picks its agent")
    .option("--priority <0-4>", "its place in the queue; 0 goes first (default: 2)", parsePriority)
    .option("--wait", "follow it: exit 0 if offered or done, 1 if failed or cancelled, 3 if it needs a person")
    .action(run);
  addExamples(command, {
    'nightkeep run "Handle empty input" --wait': "submit a task, and follow it to its branch",
    'nightkeep run "Rename the config loader" --repo api --tool-calls 40': "allow a larger job more tool calls",
    "nightkeep run --plan release.toml --json | jq -r .id": "submit a plan, and print the task's id",
  });
}
