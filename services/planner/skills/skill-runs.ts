import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { RecordStore } from "#shared/bus/records.js";

const skillRunSchema = z.object({
  v: z.literal(1),
  /** The latest run, whatever started it, and the repo's head at the time. */
  last: z.object({ task: z.string(), at_ms: z.number(), commit: z.string().nullable() }).nullable(),
  /** When a routine was first seen, or last let its turn go by. */
  passed_at_ms: z.number().nullable(),
});
export type SkillRun = z.infer<typeof skillRunSchema>;

const NEVER_RUN: SkillRun = { v: 1, last: null, passed_at_ms: null };

function runStore(bus: Bus) {
  return new RecordStore(bus, { name: "skill_runs", schema: skillRunSchema });
}

const keyOf = (skill: string, repo: string) => JSON.stringify([skill, repo]);

export async function getSkillRun(bus: Bus, skill: string, repo: string): Promise<SkillRun> {
  return (await runStore(bus).get(keyOf(skill, repo))) ?? NEVER_RUN;
}

export async function recordSkillRun(bus: Bus, skill: string, repo: string, change: Partial<SkillRun>): Promise<void> {
  await runStore(bus).update(keyOf(skill, repo), (run) => ({ ...NEVER_RUN, ...run, ...change }));
}
