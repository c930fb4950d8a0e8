// A task's thread is the issue, or the bot's pull request, on which it says how it is going.
import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import type { Task } from "#shared/domain/task/task.js";

const threadSchema = z.object({
  v: z.literal(1),
  /** Random, and stored before the first comment. See `commentOnce`. */
  key: z.string(),
  /** The one comment that says how the task stands, and a digest of its text. */
  status: z.object({ comment: z.number(), digest: z.string() }).optional(),
  /** The latest question: its milestone, a key of its own, and its comment once that is written. */
  question: z.object({ n: z.number(), key: z.string(), comment: z.number().optional() }).optional(),
});
export type Thread = z.infer<typeof threadSchema>;

/** By task. */
export const threadStore = recordStore("threads", threadSchema);

/** The tasks whose end is still to be told. The queue forgets a task as it ends. */
export const openThreadStore = recordStore("open_threads", z.object({ v: z.literal(1), repo: z.string() }));

export async function openThread(bus: Bus, { id, repo }: Pick<Task, "id" | "repo">): Promise<void> {
  await openThreadStore(bus).update(id, (open) => open ?? { v: 1 as const, repo });
}
