import { isProblem, orProblem } from "#shared/base/problem.js";
import { checkPlan } from "#shared/config/check-plan.js";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { attemptBudget } from "#shared/config/spending.js";
import type { Budget } from "#shared/domain/budget.js";
import { normalizeGoal } from "#shared/domain/goal.js";
import { type Plan, stepsOf, usesAgent } from "#shared/domain/plan.js";
import type { Skill } from "#shared/domain/skill.js";
import { waitsForPerson } from "#shared/domain/task/execution.js";
import { hasEnded, type Task } from "#shared/domain/task/task.js";
import { latestTasks } from "#shared/store/tasks.js";
import type { Planning } from "../planning.js";
import { type ProposalResult, propose } from "../propose.js";

export type Heads = Map<string, { repo: RepoConfig; commit: string }>;

export interface SpareInput {
  heads: Heads;
  skills: Skill[];
  /** The window's start: work that was created since is not done again. */
  dueSinceMs: number;
}

export interface SpareWork {
  /** What one attempt may use. */
  budget: Budget;
  propose(origin: Task["origin"]): Promise<ProposalResult>;
}

const TASKS_SEARCHED = 5000;

/** The goals that a person submits at a steady interval and has not yet submitted this time, most overdue first. */
export async function overdueHabits(planning: Planning, { heads, dueSinceMs }: SpareInput): Promise<SpareWork[]> {
  const { bus, config, clock } = planning;
  const due: (SpareWork & { lateMs: number })[] = [];
  for (const tasks of bySameGoal(await latestTasks(bus, TASKS_SEARCHED))) {
    const submitted = tasks.filter(({ source }) => source === "person");
    const lastRun = tasks.find(({ source }) => source === "recurring");
    const createdMs = ({ created_at }: Task) => Date.parse(created_at);
    const lateMs = overdueMs(submitted.map(createdMs), lastRun && createdMs(lastRun), clock.now());
    const [latest] = submitted;
    const repo = heads.get(latest?.repo ?? "")?.repo;
    if (lateMs === undefined || !latest || !repo || !hasEnded(latest.state) || latest.state === "declined") continue;

    const plan = withoutPersonsRights(latest.plan);
    if (!mayRunUnasked(plan, config, repo)) continue;
    const draft = { repo: repo.name, goal: latest.goal, type: latest.type, plan, source: "recurring" } as const;
    due.push({
      lateMs,
      budget: attemptBudget(config, draft),
      propose: (origin) => propose(planning, { ...draft, priority: latest.priority, origin, dueSinceMs }),
    });
  }
  return due.sort((a, b) => b.lateMs - a.lateMs);
}

/** Each group is newest first, as the tasks are. */
function bySameGoal(tasks: Task[]): Iterable<Task[]> {
  const groups = new Map<string, Task[]>();
  for (const task of tasks) {
    if (task.state === "cancelled" || (task.source !== "person" && task.source !== "recurring")) continue;
    const key = JSON.stringify([task.repo, normalizeGoal(task.goal)]);
    const group = groups.get(key) ?? [];
    group.push(task);
    groups.set(key, group);
  }
  return groups.values();
}

function withoutPersonsRights(plan: Plan): Plan {
  return plan.success ? { ...plan, success: { ...plan.success, may_edit_tests: false } } : plan;
}

/** It must spend quota, hold no destructive, external or review step, and still fit the config. */
function mayRunUnasked(plan: Plan, config: Config, repo: RepoConfig): boolean {
  const steps = stepsOf(plan);
  return (
    steps.some(usesAgent) && !steps.some(waitsForPerson) && !isProblem(orProblem(() => checkPlan(plan, config, repo)))
  );
}

const MIN_SUBMISSIONS = 3;
const MAX_SUBMISSIONS = 9;
const TOLERANCE = 0.25;
/** Lets one gap in four be off, as a weekend is in a weekday habit. */
const STEADY_SHARE = 0.75;
/** A person who has let this many turns pass has given the habit up. */
const LAPSED_AFTER_TURNS = 10;

/**
 * For how long a habit has been overdue. Undefined if the submissions show none, or if it is not due.
 * `lastRunMs` is when Nightkeep last did it unasked: that meets a turn, but only the person keeps a habit alive.
 */
export function overdueMs(submittedMs: number[], lastRunMs: number | undefined, nowMs: number): number | undefined {
  const times = submittedMs.toSorted((a, b) => a - b).slice(-MAX_SUBMISSIONS);
  const gaps = times.slice(1).map((time, index) => time - (times[index] ?? time));
  const intervalMs = gaps.toSorted((a, b) => a - b)[Math.floor(gaps.length / 2)];
  const lastMs = times.at(-1);
  if (times.length < MIN_SUBMISSIONS || !intervalMs || lastMs === undefined) return undefined;

  const steady = gaps.filter((gap) => Math.abs(gap - intervalMs) <= intervalMs * TOLERANCE);
  if (steady.length < gaps.length * STEADY_SHARE || nowMs - lastMs > intervalMs * LAPSED_AFTER_TURNS) return undefined;
  // Windows open at the same time each day, so a run of last night's must not make tonight's a few minutes early.
  const dueMs = Math.max(lastMs + intervalMs, (lastRunMs ?? 0) + intervalMs * (1 - TOLERANCE));
  return nowMs >= dueMs ? nowMs - dueMs : undefined;
}
