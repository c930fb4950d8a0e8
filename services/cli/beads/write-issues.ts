import { headline } from "#shared/base/text.js";
import type { BacklogItem } from "#shared/domain/backlog.js";
import { hasEnded, type Task, type TaskState } from "#shared/domain/task/task.js";

/** The most that beads takes. */
const MAX_TITLE_CHARS = 500;
const BEADS_TYPES = ["bug", "feature", "task", "epic", "chore"];

const STATUS: Record<TaskState, string> = {
  queued: "open",
  running: "in_progress",
  verifying: "in_progress",
  offered: "in_progress",
  waiting: "blocked",
  merged: "closed",
  done: "closed",
  declined: "closed",
  failed: "closed",
  cancelled: "closed",
};

/** The id of the task that an exported issue stands for. */
export function taskIdIn(issueId: string): string | undefined {
  return /^nk-([0-9a-f]{12})$/.exec(issueId)?.[1];
}

/** A task as a beads issue. One that came from `item` keeps that issue's id, type, labels and links. */
export function issueOf(task: Task, item: BacklogItem | undefined) {
  const id = item?.id ?? `nk-${task.id}`;
  // A task that got nowhere has not resolved the owner's issue.
  const isUnresolved = item && item.state !== "closed" && ["declined", "failed", "cancelled"].includes(task.state);
  const links = (ids: string[] = [], type: string) =>
    ids.map((depends_on_id) => ({ issue_id: id, depends_on_id, type }));
  return {
    id,
    title: headline(task.goal, MAX_TITLE_CHARS),
    description: item ? item.body : (task.summary ?? ""),
    notes: `Nightkeep's task ${task.id} is ${task.state}. ${task.reason}`,
    status: isUnresolved ? "open" : STATUS[task.state],
    priority: task.priority,
    issue_type: item?.type ?? (task.fix ? "bug" : BEADS_TYPES.includes(task.type) ? task.type : "task"),
    labels: item?.labels ?? [`repo:${task.repo}`, `source:${task.source}`, `type:${task.type}`],
    dependencies: [...links(item?.blocked_by, "blocks"), ...links(item?.parents, "parent-child")],
    created_at: task.created_at,
    updated_at: task.updated_at,
    ...(hasEnded(task.state) && !isUnresolved && { closed_at: task.updated_at, close_reason: task.reason }),
  };
}
