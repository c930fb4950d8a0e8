import { groupBy } from "#shared/base/collections.js";
import { isProblem, orProblem } from "#shared/base/problem.js";
import type { Bus } from "#shared/bus/connect.js";
import { checkPlan } from "#shared/config/check-plan.js";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { attemptBudget } from "#shared/config/spending.js";
import type { Budget } from "#shared/domain/budget.js";
import { normalizeGoal } from "#shared/domain/goal.js";
import { type Plan, stepsOf, usesAgent } from "#shared/domain/plan.js";
import type { Skill } from "#shared/domain/skill.js";
import { bounded } from "#shared/domain/task/moves.js";
import { needsPerson } from "#shared/domain/task/stages.js";
import { hasEnded, type LabelledText, type Task } from "#shared/domain/task/task.js";
import { readQueue } from "#shared/store/queue.js";
import { describeTasks, latestTasks } from "#shared/store/tasks.js";
import { repoChanges } from "../observer/context-pack.js";
import { agentPlan, type Planning, type ProposalResult, propose } from "../planning.js";
import { isReadOnly, runSkill } from "../skills/run-skill.js";
import { getSkillRun, recordLastRun, recordSkillRun } from "../skills/skill-runs.js";

const LOWEST_PRIORITY = 4;
const MAX_OPEN_TASKS = 30;

/** A review's last run is kept as a skill's is, under a name that no skill can have. */
const REVIEW = "spare review";
const REVIEW_GOAL = "Review open work, recent changes, TODOs and FIXMEs";
const REVIEW_INSTRUCTIONS = `${REVIEW_GOAL} in this repository. The evidence lists them.
Report what deserves its owner's attention, most important first: bugs or risks in the recent changes, work left half done, and TODOs that have become urgent or obsolete. If nothing does, say so in one line.`;

/** All the work that spare quota may go to, in the order in which it is taken. */
export async function* spareWork(planning: Planning, input: SpareInput): AsyncGenerator<SpareWork> {
  yield* await skillWork(planning, input);
  yield* reviewWork(planning, input);
  yield* await overdueHabits(planning, input);
}

async function skillWork(planning: Planning, { heads, skills, dueSinceMs }: SpareInput): Promise<SpareWork[]> {
  const { research, implementation } = planning.config.limits;
  const due: (SpareWork & { lastRunMs: number })[] = [];
  for (const skill of skills) {
    for (const repo of skill.repos.filter((name) => heads.has(name))) {
      const { last } = await getSkillRun(planning.bus, skill.name, repo);
      if (last?.commit === heads.get(repo)?.commit) continue;
      due.push({
        lastRunMs: last?.at_ms ?? 0,
        budget: isReadOnly(skill) ? research : implementation,
        propose: (origin) => runSkill(planning, skill, repo, { origin, dueSinceMs }),
      });
    }
  }
  return due.sort((a, b) => a.lastRunMs - b.lastRunMs);
}

async function* reviewWork(planning: Planning, { heads, dueSinceMs }: SpareInput): AsyncGenerator<SpareWork> {
  const { bus, config } = planning;
  for (const { repo, commit } of heads.values()) {
    const { last } = await getSkillRun(bus, REVIEW, repo.name);
    if (last?.commit === commit) continue;
    yield {
      budget: config.limits.research,
      async propose(origin) {
        const proposed = await propose(planning, {
          ...{ repo: repo.name, source: "project", goal: REVIEW_GOAL, priority: LOWEST_PRIORITY, origin, dueSinceMs },
          plan: agentPlan({ instructions: REVIEW_INSTRUCTIONS, readOnly: true }),
          context: await reviewEvidence(planning, repo, last?.commit ?? null, commit),
        });
        await recordLastRun(bus, REVIEW, proposed.task, commit);
        return proposed;
      },
    };
  }
}

/** Research has few tool calls, so it is handed the lists that it would spend them on. */
async function reviewEvidence(
  planning: Planning,
  repo: RepoConfig,
  since: string | null,
  head: string,
): Promise<LabelledText[]> {
  const entries = (await readQueue(planning.bus)).filter((entry) => entry.repo === repo.name);
  const changes = await repoChanges(planning, repo, since, head);
  const listing = { "Open tasks": await describeTasks(planning.bus, entries.slice(0, MAX_OPEN_TASKS)), ...changes };
  return bounded(Object.entries(listing).map(([label, lines]) => ({ label, text: lines?.join("\n") || "none" })));
}

/** A run that was cancelled has not dealt with its commit, so the next window takes it up again. */
export async function forgetRun(bus: Bus, { id, repo, source, origin }: Task): Promise<void> {
  const name = source === "project" ? REVIEW : origin.skill;
  if (!name) return;
  const { last } = await getSkillRun(bus, name, repo);
  if (last?.task === id) await recordSkillRun(bus, name, repo, { last: { ...last, commit: null } });
}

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
async function overdueHabits(planning: Planning, { heads, dueSinceMs }: SpareInput): Promise<SpareWork[]> {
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
  const habitual = tasks.filter(
    ({ state, source }) => state !== "cancelled" && (source === "person" || source === "recurring"),
  );
  return groupBy(habitual, ({ repo, goal }) => JSON.stringify([repo, normalizeGoal(goal)])).values();
}

function withoutPersonsRights(plan: Plan): Plan {
  return plan.success ? { ...plan, success: { ...plan.success, may_edit_tests: false } } : plan;
}

/** It must spend quota, hold no destructive, external or review step, and still fit the config. */
function mayRunUnasked(plan: Plan, config: Config, repo: RepoConfig): boolean {
  const steps = stepsOf(plan);
  return (
    steps.some(usesAgent) && !steps.some(needsPerson) && !isProblem(orProblem(() => checkPlan(plan, config, repo)))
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
