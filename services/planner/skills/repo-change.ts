import { isProblem } from "#shared/base/problem.js";
import { findRepo } from "#shared/config/lookup.js";
import type { Skill } from "#shared/domain/skill.js";
import { remoteHead } from "#shared/git/remote.js";
import type { Planning } from "../planning.js";
import { isOnlyOwnChange } from "./own-change.js";
import { recordSkillRun, type SkillRun } from "./skill-runs.js";

/** Short, because other signals wait meanwhile. */
const HEAD_PATIENCE_MS = 10_000;

/** Whether `head` holds anything that the skill's last run has not seen. */
export async function hasChanged(planning: Planning, skill: Skill, repo: string, { last }: SkillRun, head: string) {
  if (last?.commit === head) return false;
  if (!last || !(await isOnlyOwnChange(planning, last.task, head))) return true;
  await recordSkillRun(planning.bus, skill.name, repo, { last: { ...last, commit: head } });
  return false;
}

/** Asks the remote, since the head on record is an old one just after a start. */
export async function headNow(
  { config, signal }: Planning,
  repo: string,
): Promise<{ commit: string } | { fault: string }> {
  try {
    const head = await remoteHead(findRepo(config, repo), { signal, timeoutMs: HEAD_PATIENCE_MS });
    return head ?? { fault: `${repo} has no commits yet.` };
  } catch (error) {
    if (!isProblem(error) || signal.aborted) throw error;
    return { fault: `The head of ${repo} could not be read.` };
  }
}
