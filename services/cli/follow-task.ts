import { firstLine } from "#shared/app/figures.js";
import { presentTask, readHoldBack } from "#shared/app/tasks.js";
import { commandTo } from "#shared/base/advice.js";
import { Wakeup } from "#shared/base/wakeup.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { attemptBudget } from "#shared/config/spending.js";
import { NO_USAGE } from "#shared/domain/budget.js";
import { queueEntryOf } from "#shared/domain/task/queue-entry.js";
import { hasEnded, STAGE_OWNERS, type Task, waitsForPerson } from "#shared/domain/task/task.js";
import { presentServices } from "#shared/store/presence.js";
import { taskStore } from "#shared/store/tasks.js";
import { EXIT, paint, print, say, showProgress, warn } from "./output.js";
import { budgetLine, paintState, taskOutcome } from "./render/task-state.js";
import { configOrDefaults, withBus } from "./with-bus.js";

const PROGRESS_EVERY_MS = 1000;

/** Gives the task now, after each change, and at least every `lookEveryMs`, until the caller leaves the loop. */
export async function* followTask(bus: Bus, task: Task, lookEveryMs: number): AsyncGenerator<Task> {
  const over = new AbortController();
  const changed = new Wakeup();
  let latest = task;
  function onChange(_id: string, stored: Task | undefined): void {
    if (!stored || stored.revision <= latest.revision) return;
    latest = stored;
    changed.wake();
  }
  const watching = taskStore(bus).watch({ key: task.id, signal: over.signal, onChange });
  let failure: Error | undefined;
  const watched = watching.catch((error: Error) => {
    failure = error;
  });
  try {
    while (!failure) {
      yield latest;
      await changed.wait(lookEveryMs);
    }
    throw failure;
  } finally {
    over.abort();
    await watched;
  }
}

/** The service that the task needs next, if no copy of it is running. */
export async function absentWorker(bus: Bus, { stage }: Task): Promise<string | undefined> {
  if (stage === null) return undefined;
  const needed = STAGE_OWNERS[stage];
  return (await presentServices(bus)).some(({ service }) => service === needed) ? undefined : needed;
}

export function warnOfAbsence(service: string | undefined): void {
  if (service) warn(`No ${service} is running. The task is stored, and goes on once ${commandTo("up")} runs.`);
}

/** Runs a command that changes one task, and prints the task as it is afterwards. */
export function actOnTask(act: (bus: Bus) => Promise<Task>, config: Config = configOrDefaults()): Promise<void> {
  return withBus(async (bus) => {
    const task = await act(bus);
    print(await presentTask(bus, config, task), taskOutcome);
    warnOfAbsence(await absentWorker(bus, task));
  });
}

/** A wait with no time to wake ends only when a person answers, or mends a provider's key. */
function waitsForOwner({ state, waiting_for, wake_at }: Pick<Task, "state" | "waiting_for" | "wake_at">) {
  return state === "waiting" && (waitsForPerson({ waiting_for }) || (waiting_for === "provider" && wake_at === null));
}

/** Follows a task until it rests, prints it, and sets the exit code. */
export async function waitForTask(bus: Bus, config: Config, submitted: Task): Promise<void> {
  const startedAt = performance.now();
  let told = "";
  let absent: string | undefined;
  for await (const task of followTask(bus, submitted, PROGRESS_EVERY_MS)) {
    const exitCode = await exitCodeOf(bus, config, task);
    if (exitCode !== undefined) {
      print(await presentTask(bus, config, task), (shown) => taskOutcome(shown, task));
      process.exitCode = exitCode;
      return;
    }
    const elapsed = `${Math.round((performance.now() - startedAt) / 1000)}s`;
    const news = `${paintState(task)}  ${firstLine(task.reason, 300)}`;
    if (news !== told) say(`${paint("dim", elapsed.padStart(5))}  ${news}`);
    told = news;
    const nowAbsent = task.holder === null ? await absentWorker(bus, task) : undefined;
    if (nowAbsent !== absent) warnOfAbsence(nowAbsent);
    absent = nowAbsent;
    showProgress(`${elapsed} ${progressOf(config, task)}`);
  }
}

async function exitCodeOf(bus: Bus, config: Config, task: Task): Promise<number | undefined> {
  if (task.history.at(-1)?.kind === "unrevised") return EXIT.failed;
  if (["offered", "merged", "done"].includes(task.state)) return EXIT.ok;
  if (hasEnded(task.state)) return EXIT.failed;
  if (waitsForOwner(task)) return EXIT.personNeeded;
  if (task.holder !== null) return undefined;
  const holdBack = await readHoldBack(bus, config, task.source === "person" ? [] : undefined);
  return holdBack(queueEntryOf(task)) ? EXIT.personNeeded : undefined;
}

function progressOf(config: Config, task: Task): string {
  if (task.state !== "running") return task.holder ? `${task.state} (${task.stage})` : task.state;
  const running = task.steps.filter(({ state }) => state === "running").map(({ id }) => id);
  const done = task.steps.filter(({ state }) => state === "done").length;
  const steps = task.steps.length > 1 ? `${done}/${task.steps.length} steps ${running.join(", ")} · ` : "";
  return steps + budgetLine(task.attempt?.used ?? NO_USAGE, attemptBudget(config, task));
}
