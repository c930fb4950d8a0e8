import { z } from "zod";
import { isProblem } from "#shared/base/problem.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import { findRepo } from "#shared/config/lookup.js";
import type { Skill } from "#shared/domain/skill.js";
import type { Task } from "#shared/domain/task/task.js";
import { importBundle } from "#shared/git/bundle.js";
import { treeOf } from "#shared/git/history.js";
import { openMirror } from "#shared/git/mirror.js";
import { remoteHead } from "#shared/git/remote-refs.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import { getTask } from "#shared/store/tasks.js";
import type { Planning } from "../planning.js";

const skillRunSchema = z.object({
  v: z.literal(1),
  /** The latest run, whatever started it, and the repo's head at the time. */
  last: z.object({ task: z.string(), at_ms: z.number(), commit: z.string().nullable() }).nullable(),
  /** When a routine was first seen, or last let its turn go by. */
  passed_at_ms: z.number().nullable(),
});
export type SkillRun = z.infer<typeof skillRunSchema>;

const NEVER_RUN: SkillRun = { v: 1, last: null, passed_at_ms: null };

const runStore = recordStore("skill_runs", skillRunSchema);

const keyOf = (skill: string, repo: string) => JSON.stringify([skill, repo]);

export async function getSkillRun(bus: Bus, skill: string, repo: string): Promise<SkillRun> {
  return (await runStore(bus).get(keyOf(skill, repo))) ?? NEVER_RUN;
}

export async function recordSkillRun(bus: Bus, skill: string, repo: string, change: Partial<SkillRun>): Promise<void> {
  await runStore(bus).update(keyOf(skill, repo), (run) => ({ ...NEVER_RUN, ...run, ...change }));
}

/** Whether all that `head` adds is this task's merged offer. Otherwise each merged notebook page would earn another. */
async function isOnlyOwnChange({ bus, config, dataDir, signal }: Planning, taskId: string, head: string) {
  const task = await getTask(bus, taskId);
  if (task?.state !== "merged" || !task.offer || !task.base) return false;
  try {
    const mirror = await openMirror(dataDir, findRepo(config, task.repo));
    for (const commit of [head, task.base.commit]) await mirror.ensure(commit, signal);
    const offer = await importBundle(mirror, await loadArtifact(bus, task.offer.bundle));
    return (await treeOf(mirror, offer)) === (await treeOf(mirror, head));
  } catch (error) {
    if (isProblem(error)) return false;
    throw error;
  }
}

/** Short, because other signals wait meanwhile. */
const HEAD_PATIENCE_MS = 10_000;

/** An earlier task that is not on record yet is what a crash between creating it and this write leaves. */
export async function recordLastRun(bus: Bus, skill: string, { id, repo, created_at }: Task, commit: string | null) {
  const last = { task: id, at_ms: Date.parse(created_at), commit };
  await runStore(bus).update(keyOf(skill, repo), (run = NEVER_RUN) => (run.last?.task === id ? run : { ...run, last }));
}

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
