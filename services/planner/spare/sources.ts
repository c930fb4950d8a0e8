import { headline } from "#shared/base/text.js";
import type { Bus } from "#shared/bus/connect.js";
import type { RepoConfig } from "#shared/config/config.js";
import { bounded } from "#shared/domain/task/moves.js";
import type { LabelledText, Task } from "#shared/domain/task/task.js";
import { readQueue } from "#shared/store/queue.js";
import { getTasks } from "#shared/store/tasks.js";
import { repoChanges } from "../observer/repo-changes.js";
import type { Planning } from "../planning.js";
import { agentPlan } from "../planning.js";
import { propose } from "../propose.js";
import { isReadOnly, runSkill } from "../skills/run-skill.js";
import { getSkillRun, recordSkillRun } from "../skills/skill-runs.js";
import { overdueHabits, type SpareInput, type SpareWork } from "./recurring.js";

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
        const { id: task, created_at } = proposed.task;
        if (last?.task !== task) {
          await recordSkillRun(bus, REVIEW, repo.name, { last: { task, at_ms: Date.parse(created_at), commit } });
        }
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
  const open = await getTasks(
    planning.bus,
    entries.slice(0, MAX_OPEN_TASKS).map(({ id }) => id),
  );
  const changes = await repoChanges(planning, repo, since, head);
  const listing = { "Open tasks": open.map(({ state, goal }) => `[${state}] ${headline(goal, 200)}`), ...changes };
  return bounded(Object.entries(listing).map(([label, lines]) => ({ label, text: lines?.join("\n") || "none" })));
}

/** A run that was cancelled has not dealt with its commit, so the next window takes it up again. */
export async function forgetRun(bus: Bus, { id, repo, source, origin }: Task): Promise<void> {
  const name = source === "project" ? REVIEW : origin.skill;
  if (!name) return;
  const { last } = await getSkillRun(bus, name, repo);
  if (last?.task === id) await recordSkillRun(bus, name, repo, { last: { ...last, commit: null } });
}
