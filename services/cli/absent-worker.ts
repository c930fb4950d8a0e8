import type { Bus } from "#shared/bus/connect.js";
import { STAGE_OWNERS, type Task } from "#shared/domain/task/task.js";
import { presentServices } from "#shared/store/presence.js";
import { warn } from "./output.js";

/** The service that the task needs next, if no copy of it is running. */
export async function absentWorker(bus: Bus, { stage }: Task): Promise<string | undefined> {
  if (stage === null) return undefined;
  const needed = STAGE_OWNERS[stage];
  return (await presentServices(bus)).some(({ service }) => service === needed) ? undefined : needed;
}

export function warnOfAbsence(service: string | undefined): void {
  if (service) warn(`No ${service} is running. The task is stored, and goes on once \`nightkeep up\` runs.`);
}
