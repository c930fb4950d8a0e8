import { ifProblem } from "#shared/base/problem.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { planToToml } from "#shared/config/plan-file.js";
import { attemptBudget } from "#shared/config/spending.js";
import { tierOf } from "#shared/domain/plan.js";
import { attemptSteps } from "#shared/domain/task/steps.js";
import type { StepOutput, Task } from "#shared/domain/task/task.js";
import { loadArtifact, loadOutput } from "#shared/store/artifacts.js";
import { presentTask } from "./listing.js";

export type TaskDetail = Awaited<ReturnType<typeof taskDetail>>;

/** The public task, and everything else that a person needs in order to judge it. */
export async function taskDetail(bus: Bus, config: Config, task: Task) {
  const { judgement } = task;
  const [shown, steps, approvals] = await Promise.all([
    presentTask(bus, config, task),
    stepsInDetail(bus, task),
    Promise.all(task.approvals.map(async (each) => ({ ...each, artifact: await textOf(bus, each.artifact) }))),
  ]);
  return {
    ...shown,
    steps,
    plan: planToToml(task.plan),
    origin: task.origin,
    check: task.fix?.check ?? null,
    note: task.note,
    base: task.base,
    wake_at: task.wake_at,
    max_attempts: task.max_attempts,
    /** `limit` is for one attempt; `used` is the open attempt's, and null between attempts. */
    budget: { limit: attemptBudget(config, task), used: task.attempt?.used ?? null },
    verdict: judgement && { outcome: judgement.outcome, reason: judgement.reason },
    gates: judgement?.gates ?? [],
    causes: judgement?.causes ?? [],
    still_red: judgement?.still_red ?? [],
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
