import type { Command } from "commander";
import { taskPatch } from "#shared/app/detail.js";
import { findTask } from "#shared/store/tasks.js";
import { addExamples } from "../examples.js";
import { isJsonOutput, print, warn, writeExact } from "../output.js";
import { paintPatch } from "../render/patch.js";
import { withBus } from "../with-bus.js";

function diff(id: string): Promise<void> {
  return withBus(async (bus) => {
    const task = await findTask(bus, id);
    const patch = await taskPatch(bus, task);
    if (isJsonOutput()) print({ v: 1, id: task.id, base: task.base?.commit ?? null, patch }, () => patch);
    else if (patch) writeExact(paintPatch(patch));
    else warn(`Task ${task.id} has no change to show: it is ${task.state}.`);
  });
}

export function define(command: Command): void {
  command
    .description("Show a task's change as a patch: the offered one, or else its latest candidate.")
    .argument("<id>", "a task's id, or any unique prefix")
    .action(diff);
  addExamples(command, {
    "nightkeep diff 3fa9": "review an offer, or see what a failed task tried",
    "nightkeep diff 3fa9 | git apply": "try the change in your own checkout",
  });
}
