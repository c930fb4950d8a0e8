import { type PlanStep, stepsOf, usesAgent } from "../plan.js";
import type { StepRun, Task } from "./task.js";

export type Planned = Pick<Task, "fix" | "plan" | "revising">;

/** A revision is one step of the plan's agent. The plan's other steps have been done, and are not done again. */
export function plannedSteps({ plan, revising }: Pick<Planned, "plan" | "revising">): PlanStep[] {
  if (!revising) return stepsOf(plan);
  const agent = stepsOf(plan)
    .flatMap(({ action }) => (action.type === "implement" ? (action.agent ?? []) : []))
    .at(-1);
  const spec =
    "The files hold a change that is on offer to the repository's maintainers. Revise it, and keep what it achieves.";
  return [{ id: "revise", depends_on: [], action: { type: "implement", spec, agent } }];
}

/** The steps of the current attempt: a check's `fix` command gets an attempt of its own, before the plan. */
export function attemptSteps(task: Planned): PlanStep[] {
  const command = task.fix?.command;
  return command ? [{ id: "fix", depends_on: [], action: { type: "shell", command } }] : plannedSteps(task);
}

export function freshSteps(task: Planned): StepRun[] {
  return attemptSteps(task).map(({ id }) => ({ id, state: "pending" }));
}

export function editsByAgent(steps: PlanStep[]): boolean {
  return steps.some(({ action }) => action.type === "implement");
}

/** The pending steps whose dependencies are done, in the plan's order. */
export function readySteps(task: Task): PlanStep[] {
  const states = new Map(task.steps.map(({ id, state }) => [id, state]));
  return attemptSteps(task).filter(
    ({ id, depends_on }) => states.get(id) === "pending" && depends_on.every((other) => states.get(other) === "done"),
  );
}

/** The steps that may still call a model in this attempt. */
export function agentStepsLeft(task: Task): PlanStep[] {
  const ended = new Set(task.steps.filter(hasStepEnded).map(({ id }) => id));
  return attemptSteps(task).filter((step) => usesAgent(step) && !ended.has(step.id));
}

export function hasStepEnded({ state }: StepRun): boolean {
  return state === "done" || state === "failed" || state === "skipped";
}

export function withStep(task: Task, id: string, change: Partial<StepRun>): Task {
  return { ...task, steps: task.steps.map((step) => (step.id === id ? { ...step, ...change } : step)) };
}

/** Fails a step, and skips everything that depends on it. */
export function failStep(task: Task, id: string, change: Partial<StepRun>): Task {
  const plan = attemptSteps(task);
  const lost = new Set([id]);
  for (const each of lost) for (const step of plan) if (step.depends_on.includes(each)) lost.add(step.id);
  const steps = task.steps.map((step): StepRun => {
    if (step.id === id) return { ...step, ...change, state: "failed" };
    return lost.has(step.id) ? { ...step, state: "skipped" } : step;
  });
  return { ...task, steps };
}
