import { headline } from "#shared/base/text.js";
import { loadSkills } from "#shared/config/skills.js";
import { addDays, formatLocal, localDay, localWeekday, occurrenceOn } from "#shared/domain/calendar.js";
import type { PassedSignal } from "#shared/domain/signal.js";
import { causeOfKind } from "#shared/domain/signal.js";
import type { Every, Skill } from "#shared/domain/skill.js";
import { hasEnded } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { setTrouble } from "#shared/store/notices.js";
import { getRepoState } from "#shared/store/repos.js";
import { getTask } from "#shared/store/tasks.js";
import {
  agentPlan,
  noTask,
  originOf,
  outcomeOf,
  type Planning,
  type Proposal,
  type ProposalResult,
  propose,
  type SignalResult,
  signalText,
} from "../planning.js";
import { getSkillRun, hasChanged, headNow, recordLastRun, recordSkillRun, type SkillRun } from "./skill-runs.js";

const MAX_GOAL_CHARS = 200;

export type SkillOccasion = Pick<Proposal, "origin" | "context" | "dueSinceMs"> & {
  /** The repo's head, where it is known better than from the record. */
  head?: string;
};

export function isReadOnly({ scope, type }: Skill): boolean {
  return scope.length === 0 || type === "research";
}

/** Proposes the skill's task for one repo, and records the run. */
export async function runSkill(
  planning: Pick<Planning, "bus" | "config" | "clock">,
  skill: Skill,
  repo: string,
  { origin, context = [], dueSinceMs, head }: SkillOccasion,
): Promise<ProposalResult> {
  const { bus, config, clock } = planning;
  const { name, description, instructions, scope, agent, type, priority } = skill;
  const { last } = await getSkillRun(bus, name, repo);
  const commit = head ?? (await getRepoState(bus, repo)).head?.commit ?? null;
  const since = last?.commit ? `Its last run was at commit ${last.commit}.` : "It has not run here before.";
  const proposed = await propose(planning, {
    ...{ repo, source: "skill", type, priority, dueSinceMs },
    goal: headline(description ? `${name}: ${description}` : `Run the skill ${name}`, MAX_GOAL_CHARS),
    plan: agentPlan({ instructions, readOnly: isReadOnly(skill), scope, agent }),
    origin: { ...origin, skill: name },
    context: [{ label: "this run", text: `It is ${formatLocal(clock.now(), config.timezone)}. ${since}` }, ...context],
  });
  await recordLastRun(bus, name, proposed.task, commit);
  return proposed;
}

/** One outcome for each skill and repo that the signal is bound to. One that names no repo is for all of them. */
export async function runBoundSkills(planning: Planning, skills: Skill[], { signal, at }: PassedSignal) {
  const cause = causeOfKind(signal.kind);
  // These come once a day, which is a little less than 24 hours after the last run ended.
  const dueSinceMs = cause === "time_of_day" ? Date.parse(at) : undefined;
  const occasion = { origin: originOf(signal), context: [signalText(signal)], dueSinceMs };
  const runs = skills
    .filter(({ on }) => on.includes(signal.kind))
    .flatMap((skill) => skill.repos.map((repo) => ({ skill, repo })))
    .filter(({ repo }) => signal.repo === null || signal.repo === repo);
  // These tell only that time has passed, so a skill on one of them waits for a change, as a routine does.
  const gated = cause === "time_of_day" || cause === "interval" ? [...new Set(runs.map(({ repo }) => repo))] : [];
  const heads = new Map(await Promise.all(gated.map(async (repo) => [repo, await headNow(planning, repo)] as const)));

  async function run(skill: Skill, repo: string): Promise<SignalResult> {
    const who = `The skill ${skill.name}`;
    const head = heads.get(repo);
    if (head && "fault" in head) return noTask(`${who} started nothing. ${head.fault}`);
    if (head && !(await isWorthARun(planning, skill, repo, head.commit, signal.id))) {
      return noTask(`${who} started nothing, because ${repo} has not changed since its last run.`);
    }
    return outcomeOf(await runSkill(planning, skill, repo, { ...occasion, head: head?.commit }), signal.id, who);
  }
  const outcomes: SignalResult[] = [];
  for (const { skill, repo } of runs) outcomes.push(await run(skill, repo));
  return outcomes;
}

/** The last run may be this very signal's, from an earlier delivery. */
async function isWorthARun(planning: Planning, skill: Skill, repo: string, head: string, signalId: string) {
  const run = await getSkillRun(planning.bus, skill.name, repo);
  if (await hasChanged(planning, skill, repo, run, head)) return true;
  const task = run.last && (await getTask(planning.bus, run.last.task));
  return task?.origin.signal_id === signalId && !hasEnded(task.state);
}

const TROUBLE = "skills";

/** The skills that can run. Those that cannot are a trouble until a start finds them mended. */
export async function readSkills({ bus, config, clock, log }: ActorContext): Promise<Skill[]> {
  const { skills, faults } = await loadSkills(config);
  for (const fault of faults) log.error(fault);
  await setTrouble(bus, TROUBLE, { title: "A skill cannot be used", body: faults.join("\n") }, clock.now());
  return skills;
}

/** Starts each routine that is due in a repo that has changed since its last run. Gives when to look again. */
export async function runRoutines(planning: Planning, skills: Skill[]): Promise<number | null> {
  const times: number[] = [];
  for (const skill of skills) {
    if (!skill.every) continue;
    for (const repo of skill.repos) {
      const nextMs = await runRoutine(planning, skill, skill.every, repo);
      if (nextMs !== null) times.push(nextMs);
    }
  }
  return times.length > 0 ? times.reduce((a, b) => Math.min(a, b)) : null;
}

async function runRoutine(planning: Planning, skill: Skill, every: Every, repo: string): Promise<number | null> {
  const { bus, config, clock } = planning;
  const nowMs = clock.now();
  const run = await getSkillRun(bus, skill.name, repo);
  const { dueSinceMs, nextMs, needsMark } = turnOf(every, run, nowMs, config.timezone);
  let hasRun = false;
  if (dueSinceMs !== undefined) {
    const state = await getRepoState(bus, repo);
    if (!state.head) return nextMs;
    if (await hasChanged(planning, skill, repo, run, state.head.commit)) {
      hasRun = (await runSkill(planning, skill, repo, { dueSinceMs })).isNew;
    }
    // After downtime, the head on record may be an old one until the verifier has answered.
    else if (state.announced < state.asked) return nextMs;
  }
  if (needsMark) await recordSkillRun(bus, skill.name, repo, { passed_at_ms: nowMs });
  return hasRun && "intervalMs" in every ? nowMs + every.intervalMs : nextMs;
}

export interface RoutineTurn {
  /** Set while the routine may run. */
  dueSinceMs: number | undefined;
  /** When the calendar alone next changes that. */
  nextMs: number | null;
  /** It is to be recorded that this turn was seen, so that it is not caught up with later. */
  needsMark: boolean;
}

/**
 * An interval counts from the last run, and stays due. A weekday is due all that day; one that passed while
 * Nightkeep was down is caught up with once.
 */
export function turnOf(every: Every, { last, passed_at_ms }: SkillRun, nowMs: number, zone: string): RoutineTurn {
  if ("intervalMs" in every) {
    const dueMs = last ? last.at_ms + every.intervalMs : 0;
    const isDue = dueMs <= nowMs;
    return { dueSinceMs: isDue ? dueMs : undefined, nextMs: isDue ? null : dueMs, needsMark: false };
  }
  const daysAgo = (localWeekday(nowMs, zone) - every.weekday + 7) % 7;
  const day = addDays(localDay(nowMs, zone), -daysAgo);
  const startMs = occurrenceOn(day, 0, zone);
  const wasMissed = passed_at_ms !== null && passed_at_ms < startMs;
  const isDue = (daysAgo === 0 || wasMissed) && (last === null || last.at_ms < startMs);
  return {
    dueSinceMs: isDue ? startMs : undefined,
    nextMs: occurrenceOn(addDays(day, 7), 0, zone),
    needsMark: passed_at_ms === null || wasMissed,
  };
}
