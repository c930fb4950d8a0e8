import type { Every, Skill } from "#shared/domain/skill.js";
import { getRepoState } from "#shared/store/repos.js";
import type { Planning } from "../planning.js";
import { hasChanged } from "./repo-change.js";
import { runSkill } from "./run-skill.js";
import { getSkillRun, recordSkillRun } from "./skill-runs.js";
import { turnOf } from "./turns.js";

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
