import type { Command } from "commander";
import { taskDetail } from "#shared/app/detail.js";
import { findTask } from "#shared/store/tasks.js";
import { configOrDefaults } from "../config-or-defaults.js";
import { addExamples } from "../examples.js";
import { print } from "../output.js";
import { renderDetail } from "../render/task-detail.js";
import { withBus } from "../with-bus.js";

export function define(command: Command): void {
  command.argument("<id>", "a task's id, or any unique prefix").action(async (id: string) => {
    const config = configOrDefaults();
    print(await withBus(async (bus) => taskDetail(bus, config, await findTask(bus, id))), renderDetail);
  });
  addExamples(command, {
    "nightkeep show 3fa9": "see why a task ended as it did, with each gate's evidence",
    "nightkeep show 3fa9 --json | jq -r .plan > plan.toml": "save its plan, to edit and run again",
  });
}
