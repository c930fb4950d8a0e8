import type { Task } from "./task.js";

/** A task as the command line and the HTTP API give it. Its fields are a public interface. */
export function publicTask(task: Task) {
  const { id, repo, goal, type, priority, source, state, waiting_for, reason, attempts, usage } = task;
  return {
    ...{ id, repo, goal, type, priority, source, state, waiting_for, reason, attempts },
    steps: task.steps.map(({ id, state }) => ({ id, state })),
    usage,
    branch: task.branch,
    commit: task.branch ? (task.offer?.commit ?? null) : null,
    url: task.url,
    summary: task.summary,
    created_at: task.created_at,
    updated_at: task.updated_at,
  };
}
export type PublicTask = ReturnType<typeof publicTask>;
