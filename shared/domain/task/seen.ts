// A person acts on the task that they were shown. `seen` is the number of the last milestone that it had then.
import type { Milestone, Task } from "./task.js";

/** Work passes through these by itself, and none of them changes what an action would do. */
const ROUTINE: Milestone["kind"][] = ["queued", "running", "verifying", "waiting"];

export function lastMilestone({ history }: Pick<Task, "history">): number {
  return history.at(-1)?.n ?? 0;
}

/** Whether something has happened that might change the person's mind, such as an offer, a question or an end. */
export function hasNewsSince(task: Pick<Task, "history">, seen: number): boolean {
  const later = task.history.filter(({ n }) => n > seen);
  // The history is bounded, so it may no longer show all that has happened.
  const isWhole = later.length === lastMilestone(task) - seen;
  return !isWhole || later.some(({ kind }) => !ROUTINE.includes(kind));
}
