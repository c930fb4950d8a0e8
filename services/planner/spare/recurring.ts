import { isProblem } from "#shared/base/problem.js";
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
import { propose, type Ruling } from "../duplicates.js";
import type { Planning } from "../planning.js";
import { overdueMs } from "./habit.js";

export type Heads = Map<string, { repo: RepoConfig; commit: string }>;

export interface Scene {
  heads: Heads;
  skills: Skill[];
  /** The window's start: work that was created since is not done again. */
  dueSinceMs: number;
}

export interface Work {
  /** What one attempt may use. */
  budget: Budget;
  propose(origin: Task["origin"]): Promise<Ruling>;
}

const TASKS_SEARCHED = 5000;

/** The goals that a person submits at a steady interval and has not yet submitted this time, most overdue first. */
export async function overdueHabits(planning: Planning, { heads, dueSinceMs }: Scene): Promise<Work[]> {
  const { bus, config, clock } = planning;
  const due: (Work & { lateMs: number })[] = [];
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
  if (!steps.some(usesAgent) || steps.some(waitsForPerson)) return false;
  try {
    checkPlan(plan, config, repo);
    return true;
  } catch (error) {
    if (isProblem(error)) return false;
    throw error;
  }
}
