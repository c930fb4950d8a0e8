import type { Command } from "commander";
import { pauseWork } from "#shared/app/actions.js";
import { addExamples } from "../examples.js";
import { print } from "../output.js";
import { personHere } from "../person.js";
import { withBus } from "../with-bus.js";

export function define(command: Command): void {
  command
    .description("Start no attempt, and let the planner call no model, until `resume`. It outlasts restarts.")
    .action(async () => {
      const result = await withBus((bus) => pauseWork(bus, personHere(), Date.now()));
      print(result, () => "Paused. Running attempts finish, and no other starts until `nightkeep resume`.");
    });
  addExamples(command, { "nightkeep pause": "spend nothing more for now" });
}
