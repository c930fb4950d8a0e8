import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { RecordStore } from "#shared/bus/records.js";
import type { Task } from "#shared/domain/task/task.js";

const KEPT_MS = 30 * 86_400_000;

/** Holders that were still alive after their task was freed. They say so here, since they may not write the task. */
function returnStore(bus: Bus) {
  return new RecordStore(bus, { name: "returned_holders", schema: z.object({ v: z.literal(1) }), ttlMs: KEPT_MS });
}

export function recordReturn(bus: Bus, task: string, fence: number): Promise<void> {
  return returnStore(bus).put(`${task}/${fence}`, { v: 1 });
}

/** Those of the task's `lost_fences` whose holders came back. */
export async function returnedFences(bus: Bus, { id, lost_fences = [] }: Task): Promise<number[]> {
  const notes = await Promise.all(lost_fences.map((fence) => returnStore(bus).get(`${id}/${fence}`)));
  return lost_fences.filter((_fence, index) => notes[index]);
}
