import { buildDigest, type Digest } from "#shared/app/digest.js";
import { readStatus } from "#shared/app/status.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import type { Task } from "#shared/domain/task/task.js";
import { readQueue } from "#shared/store/queue.js";
import { changeTask, getTasks } from "#shared/store/tasks.js";
import { EXIT } from "../exit-codes.js";
import { settle } from "./settle.js";

export interface RunOutcome {
  digest: Digest;
  exitCode: number;
}

/** Works until only waiting is left. `startedAtMs` is from before the services started. */
export async function workOnce(
  bus: Bus,
  config: Config,
  startedAtMs: number,
  signal: AbortSignal,
): Promise<RunOutcome> {
  // Whoever runs this again has probably mended the outage, and should not have to sit out the back-off.
  for (const { id } of await setBackTasks(bus)) await changeTask(bus, id, { type: "wake" }, Date.now());
  await settle(bus, config, signal);
  const digest = await buildDigest(bus, config, Date.now(), startedAtMs);
  return { digest, exitCode: await exitCodeOf(bus, config, digest) };
}

/** The tasks that sleep because their provider or remote could not be reached. */
async function setBackTasks(bus: Bus): Promise<Task[]> {
  const asleep = (await readQueue(bus)).filter(({ wake_at }) => wake_at !== null).map(({ id }) => id);
  return (await getTasks(bus, asleep)).filter(({ setbacks }) => setbacks > 0);
}

async function exitCodeOf(bus: Bus, config: Config, { failed, waiting, troubles }: Digest): Promise<number> {
  const { repos, queue } = await readStatus(bus, config, Date.now());
  const hadOutage = repos.some(({ unreachable }) => unreachable) || (await setBackTasks(bus)).length > 0;
  if (failed.length > 0 || hadOutage) return EXIT.failed;
  // Holding tasks back is all that observe mode is asked to do.
  const isHeldUp = queue.held_back > 0 && config.mode === "work";
  return waiting.length > 0 || troubles.length > 0 || isHeldUp ? EXIT.personNeeded : EXIT.ok;
}
