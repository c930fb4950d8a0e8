import type { Command } from "commander";
import { answerApproval } from "#shared/app/actions.js";
import { addExamples } from "../examples.js";
import { personHere } from "../person.js";
import { actOnTask } from "../task-action.js";

export function define(command: Command): void {
  command
    .description("Refuse a step, which fails it and skips its dependents, or decline a change.")
    .argument("<id>", "an approval's id, or that of a task which has asked for only one")
    .action((id: string) =>
      actOnTask((bus) => answerApproval(bus, id, { granted: false, by: personHere() }, Date.now())),
    );
  addExamples(command, {
    "nightkeep deny 3fa9": "refuse what a task asks for",
    "nightkeep deny 3fa9-2": "answer its second question",
  });
}
