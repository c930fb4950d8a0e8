import type { Command } from "commander";
import { firstLine, formatTokens, formatUsd } from "#shared/app/figures.js";
import { listTasks } from "#shared/app/listing.js";
import type { PublicTask } from "#shared/domain/task/public-task.js";
import { configOrDefaults } from "../config-or-defaults.js";
import { addExamples } from "../examples.js";
import { limitOption } from "../limit-option.js";
import { print, warn } from "../output.js";
import { localMinute } from "../render/layout.js";
import { paintState } from "../render/task-state.js";
import { table } from "../table.js";
import { withBus } from "../with-bus.js";

function render(tasks: PublicTask[]): string {
  if (tasks.length === 0) return 'There are no tasks yet. Submit one with `nightkeep run "GOAL"`.';
  return table(
    ["id", "created", "repo", "state", "cost", "goal"],
    tasks.map(({ usage, ...task }) => [
      task.id,
      localMinute(task.created_at),
      task.repo,
      paintState(task),
      usage.usd > 0 ? formatUsd(usage.usd) : `${formatTokens(usage.input_tokens + usage.output_tokens)} tok`,
      firstLine(task.goal),
    ]),
  );
}

export function define(command: Command): void {
  command.addOption(limitOption()).action(async ({ limit }: { limit: number }) => {
    const config = configOrDefaults();
    print(await withBus((bus) => listTasks(bus, config, limit, (problem) => warn(problem.message))), render);
  });
  addExamples(command, {
    "nightkeep tasks --limit 10": "see the latest ten",
    "nightkeep tasks --json | jq -r '.[] | select(.state == \"offered\") | .branch'": "list the branches to review",
  });
}
