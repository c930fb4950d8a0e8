import { presentTask } from "#shared/app/listing.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import type { Task } from "#shared/domain/task/task.js";
import { absentWorker, warnOfAbsence } from "./absent-worker.js";
import { configOrDefaults } from "./config-or-defaults.js";
import { print } from "./output.js";
import { taskOutcome } from "./render/task-state.js";
import { withBus } from "./with-bus.js";

/** Runs a command that changes one task, and prints the task as it is afterwards. */
export function actOnTask(act: (bus: Bus) => Promise<Task>, config: Config = configOrDefaults()): Promise<void> {
  return withBus(async (bus) => {
    const task = await act(bus);
    print(await presentTask(bus, config, task), taskOutcome);
    warnOfAbsence(await absentWorker(bus, task));
  });
}
