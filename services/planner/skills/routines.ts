import { addDays, localDay, localWeekday, occurrenceOn } from "#shared/domain/calendar.js";
import type { Every, Skill } from "#shared/domain/skill.js";
import { getRepoState } from "#shared/store/repos.js";
import type { Planning } from "../planning.js";
import { runSkill } from "./run-skill.js";
import { getSkillRun, hasChanged, recordSkillRun, type SkillRun } from "./skill-runs.js";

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

export interface Turn {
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
export function turnOf(every: Every, { last, passed_at_ms }: SkillRun, nowMs: number, zone: string): Turn {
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
