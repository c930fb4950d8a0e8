import type { Command } from "commander";
import { readStatus } from "#shared/app/status.js";
import { configOrDefaults } from "../config-or-defaults.js";
import { addExamples } from "../examples.js";
import { print } from "../output.js";
import { renderStatus } from "../render/status.js";
import { withBus } from "../with-bus.js";

export function define(command: Command): void {
  command.action(async () => {
    const config = configOrDefaults();
    print(await withBus((bus) => readStatus(bus, config, Date.now())), renderStatus);
  });
  addExamples(command, {
    "nightkeep status": "see whether all is well",
    "nightkeep status --json | jq -e '.missing_services == []'": "fail unless every service is running",
  });
}
