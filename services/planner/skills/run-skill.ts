import { formatLocal } from "../../../shared/domain/calendar.js";
import { headline } from "../../../shared/domain/goal.js";
import type { PassedSignal } from "../../../shared/domain/signal.js";
import type { Skill } from "../../../shared/domain/skill.js";
import { getRepoState } from "../../../shared/store/repos.js";
import { agentPlan } from "../agent-plan.js";
import { type Proposal, propose, type Ruling } from "../duplicates.js";
import { type Outcome, outcomeOf } from "../outcome.js";
import { originOf, type Planning, signalDatum } from "../planning.js";
import { getSkillRun, recordSkillRun } from "./skill-runs.js";

const MAX_GOAL_CHARS = 200;
const DAILY_KINDS = ["morning_greeting", "daily_summary"];

export type SkillOccasion = Pick<Proposal, "origin" | "context" | "dueSinceMs">;

export function isReadOnly({ scope, type }: Skill): boolean {
  return scope.length === 0 || type === "research";
}

/** Proposes the skill's task for one repo, and records the run. */
export async function runSkill(
  planning: Pick<Planning, "bus" | "config" | "clock">,
  skill: Skill,
  repo: string,
  { origin, context = [], dueSinceMs }: SkillOccasion,
): Promise<Ruling> {
  const { bus, config, clock } = planning;
  const { name, description, instructions, scope, agent, type, priority } = skill;
  const { last } = await getSkillRun(bus, name, repo);
  const commit = (await getRepoState(bus, repo)).head?.commit ?? null;
  const since = last?.commit ? `Its last run was at commit ${last.commit}.` : "It has not run here before.";
  const ruling = await propose(planning, {
    ...{ repo, source: "skill", type, priority, dueSinceMs },
    goal: headline(description ? `${name}: ${description}` : `Run the skill ${name}`, MAX_GOAL_CHARS),
    plan: agentPlan({ instructions, readOnly: isReadOnly(skill), scope, agent }),
    origin: { ...origin, skill: name },
    context: [{ label: "this run", text: `It is ${formatLocal(clock.now(), config.timezone)}. ${since}` }, ...context],
  });
  // An earlier task that is not on record yet is what a crash between the two writes leaves.
  const { id: task, created_at } = ruling.task;
  if (last?.task !== task)
    await recordSkillRun(bus, name, repo, { last: { task, at_ms: Date.parse(created_at), commit } });
  return ruling;
}

/** One outcome for each skill and repo that the signal is bound to. One that names no repo is for all of them. */
export async function runBoundSkills(planning: Planning, skills: Skill[], { signal, at }: PassedSignal) {
  // These come once a day, which is a little less than 24 hours after the last run ended.
  const dueSinceMs = DAILY_KINDS.includes(signal.kind) ? Date.parse(at) : undefined;
  const occasion = { origin: originOf(signal), context: [signalDatum(signal)], dueSinceMs };
  const outcomes: Outcome[] = [];
  for (const skill of skills.filter(({ on }) => on.includes(signal.kind))) {
    for (const repo of skill.repos.filter((name) => signal.repo === null || signal.repo === name)) {
      outcomes.push(outcomeOf(await runSkill(planning, skill, repo, occasion), signal.id, `The skill ${skill.name}`));
    }
  }
  return outcomes;
}
