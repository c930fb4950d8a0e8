import type { Command } from "commander";
import { resumeWork } from "#shared/app/actions.js";
import { addExamples } from "../examples.js";
import { print } from "../output.js";
import { personHere } from "../person.js";
import { withBus } from "../with-bus.js";

export function define(command: Command): void {
  command.action(async () => {
    print(await withBus((bus) => resumeWork(bus, personHere(), Date.now())), ({ resumed_providers: names }) =>
      names.length > 0 ? `Resumed. These providers will be tried again: ${names.join(", ")}.` : "Resumed.",
    );
  });
  addExamples(command, { "nightkeep resume": "go on after `pause`, or after topping up a provider's account" });
}
