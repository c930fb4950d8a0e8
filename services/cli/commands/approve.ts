import type { Command } from "commander";
import { answerApproval } from "#shared/app/actions.js";
import { addExamples } from "../examples.js";
import { personHere } from "../person.js";
import { actOnTask } from "../task-action.js";

export function define(command: Command): void {
  command
    .description("Let a step run once, or let a change go on to be verified or offered.")
    .argument("<id>", "an approval's id, or that of a task which has asked for only one")
    .action((id: string) =>
      actOnTask((bus) => answerApproval(bus, id, { granted: true, by: personHere() }, Date.now())),
    );
  addExamples(command, {
    "nightkeep approve 3fa9": "answer a task's only question",
    "nightkeep approve 3fa9-2": "answer its second question",
  });
}
