import { ifProblem, type Problem } from "#shared/base/problem.js";
import { readLedger } from "#shared/budget/ledger.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { planToToml } from "#shared/config/plan-file.js";
import { attemptBudget } from "#shared/config/spending.js";
import { EMPTY_LEDGER } from "#shared/domain/ledger.js";
import { tierOf } from "#shared/domain/plan.js";
import { causeOf, isAgentsSummary } from "#shared/domain/task/account.js";
import { isClaimable } from "#shared/domain/task/lifecycle.js";
import { heldBackBy, isOnOffer, type QueueEntry, queueEntryOf } from "#shared/domain/task/queue-entry.js";
import { attemptSteps } from "#shared/domain/task/steps.js";
import { type PublicTask, publicTask, type StepOutput, type Task } from "#shared/domain/task/task.js";
import { loadArtifact, loadOutput } from "#shared/store/artifacts.js";
import { isPaused } from "#shared/store/control.js";
import { readQueue } from "#shared/store/queue.js";
import { latestTasks } from "#shared/store/tasks.js";
import { dailyLimitReason } from "./budget-wait.js";
import { mergeCommands } from "./merge-commands.js";

/** Says why a task that is ready does not go on, and gives undefined for every other task. */
export type HoldBack = (entry: QueueEntry) => string | undefined;

/** `queue` saves a read where the caller has it. */
export async function readHoldBack(bus: Bus, { mode, limits }: Config, queue?: QueueEntry[]): Promise<HoldBack> {
  const [paused, entries] = await Promise.all([isPaused(bus), queue ?? readQueue(bus)]);
  const offers = entries.filter(isOnOffer);
  const restraints = { mode, paused, maxOpenOffers: limits.maxOpenOffers };
  return (entry) => (isClaimable(entry) ? heldBackBy(entry, offers, restraints) : undefined);
}

/** The tasks as people see them: one that is held back, or waits for budget, gives the present cause as its reason. */
export async function presentTasks(bus: Bus, config: Config, tasks: Task[], nowMs = Date.now()): Promise<PublicTask[]> {
  // Open offers never hold back a person's task, and a long queue is slow to read.
  const needsQueue = tasks.some((task) => isClaimable(task) && task.source !== "person");
  const [holdBack, ledger] = await Promise.all([
    tasks.some(isClaimable) ? readHoldBack(bus, config, needsQueue ? undefined : []) : undefined,
    tasks.some(({ waiting_for }) => waiting_for === "budget") ? readLedger(bus) : EMPTY_LEDGER,
  ]);
  return tasks.map((task) => ({
    ...publicTask(task),
    reason: holdBack?.(queueEntryOf(task)) ?? dailyLimitReason(config, ledger, task, nowMs) ?? task.reason,
  }));
}

export async function presentTask(bus: Bus, config: Config, task: Task, nowMs?: number): Promise<PublicTask> {
  const [shown = publicTask(task)] = await presentTasks(bus, config, [task], nowMs);
  return shown;
}

/** Newest first. */
export async function listTasks(
  bus: Bus,
  config: Config,
  limit: number,
  onUnreadable?: (problem: Problem) => void,
  nowMs?: number,
) {
  return presentTasks(bus, config, await latestTasks(bus, limit, onUnreadable), nowMs);
}

export type TaskDetail = Awaited<ReturnType<typeof taskDetail>>;

/** The public task, and everything else that a person needs in order to judge it. */
export async function taskDetail(bus: Bus, config: Config, task: Task, nowMs?: number) {
  const { judgement } = task;
  const [shown, steps, approvals] = await Promise.all([
    presentTask(bus, config, task, nowMs),
    stepsInDetail(bus, task),
    Promise.all(task.approvals.map(async (each) => ({ ...each, artifact: await textOf(bus, each.artifact) }))),
  ]);
  return {
    ...shown,
    steps,
    plan: planToToml(task.plan),
    origin: task.origin,
    cause: causeOf(task),
    is_agents_summary: isAgentsSummary(task),
    question: task.waiting_for === "answer" ? (task.claim?.text ?? task.reason) : null,
    merge_commands: mergeCommands(config, task),
    check: task.fix?.check ?? null,
    note: task.note,
    revision_history: task.revisions ?? [],
    closing_comment: task.closing_comment ?? null,
    base: task.base,
    wake_at: task.wake_at,
    max_attempts: task.max_attempts,
    /** `limit` is for one attempt; `used` is the open attempt's, and null between attempts. */
    budget: { limit: attemptBudget(config, task), used: task.attempt?.used ?? null },
    verdict: judgement && { outcome: judgement.outcome, reason: judgement.reason },
    gates: judgement?.gates ?? [],
    causes: judgement?.causes ?? [],
    still_red: judgement?.still_red ?? [],
    flaky: judgement?.flaky ?? [],
    approvals,
    captures: task.captures,
    has_patch: patchBlobOf(task) !== undefined,
    history: task.history,
  };
}

function stepsInDetail(bus: Bus, task: Task) {
  const planned = new Map(attemptSteps(task).map((step) => [step.id, step]));
  return Promise.all(
    task.steps.map(async ({ id, state, reason, output }) => {
      const step = planned.get(id);
      return {
        id,
        state,
        description: step?.description ?? null,
        depends_on: step?.depends_on ?? [],
        action: step?.action.type ?? null,
        tier: step ? tierOf(step) : null,
        reason: reason ?? null,
        output: await textOf(bus, output),
      };
    }),
  );
}

/** One stored file that has expired must not hide the rest of the task. */
async function textOf(bus: Bus, output: StepOutput | undefined): Promise<string | null> {
  if (!output) return null;
  return loadOutput(bus, output).catch(ifProblem(({ message }) => `[${message}]`));
}

function patchBlobOf({ offer, work, candidate }: Task): string | undefined {
  return offer?.patch ?? work?.patch ?? candidate?.patch;
}

/** The offered change, or else the latest one. Empty where there is none. */
export async function taskPatch(bus: Bus, task: Task): Promise<string> {
  const blob = patchBlobOf(task);
  return blob ? (await loadArtifact(bus, blob)).toString() : "";
}
