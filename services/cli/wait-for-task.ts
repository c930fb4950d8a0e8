import { firstLine } from "#shared/app/figures.js";
import { presentTask, readHoldBack } from "#shared/app/listing.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { attemptBudget } from "#shared/config/spending.js";
import { NO_USAGE } from "#shared/domain/budget.js";
import { queueEntryOf } from "#shared/domain/task/queue-entry.js";
import { hasEnded, type Task } from "#shared/domain/task/task.js";
import { absentWorker, warnOfAbsence } from "./absent-worker.js";
import { EXIT } from "./exit-codes.js";
import { followTask } from "./follow-task.js";
import { paint, print, say, showProgress } from "./output.js";
import { budgetLine } from "./render/budget.js";
import { paintState, taskOutcome } from "./render/task-state.js";

const LOOK_EVERY_MS = 1000;

/** A wait with no time to wake ends only when a person answers, or mends a provider's key. */
export function waitsForOwner({ state, waiting_for, wake_at }: Pick<Task, "state" | "waiting_for" | "wake_at">) {
  return state === "waiting" && (waiting_for === "approval" || (waiting_for === "provider" && wake_at === null));
}

/** Follows a task until it rests, prints it, and sets the exit code. */
export async function waitForTask(bus: Bus, config: Config, submitted: Task): Promise<void> {
  const startedAt = performance.now();
  let told = "";
  let absent: string | undefined;
  for await (const task of followTask(bus, submitted, LOOK_EVERY_MS)) {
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
