import type { Command } from "commander";
import { cancelTask } from "#shared/app/actions.js";
import { addExamples } from "../examples.js";
import { personHere } from "../person.js";
import { actOnTask } from "../task-action.js";

export function define(command: Command): void {
  command
    .description("Stop a task. An offered task's branch is withdrawn, unless a person has committed to it.")
    .argument("<id>", "a task's id, or any unique prefix")
    .action((id: string) => actOnTask((bus) => cancelTask(bus, id, personHere(), Date.now())));
  addExamples(command, { "nightkeep cancel 3fa9": "stop it, wherever it is" });
}
