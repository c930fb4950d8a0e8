import type { Task } from "#shared/domain/task/task.js";
import type { TaskEventMessage } from "#shared/store/task-events.js";
import type { Draft } from "./notification.js";

const HEADINGS = {
  offered: "Ready to review",
  approval_asked: "Approval needed",
  done: "Report",
  failed: "Failed",
} as const;
export type NewsEvent = TaskEventMessage & { kind: keyof typeof HEADINGS };

/** A failure that names a trouble as its cause has been told as that trouble. */
export function isNews(event: TaskEventMessage): event is NewsEvent {
  return event.kind in HEADINGS && event.trouble === undefined;
}

/** The task may have moved on, so the event says what happened, and the task adds only what is still about it. */
export function taskNews(event: NewsEvent, task: Task): Draft {
  const isCurrent = task.history.at(-1)?.n === event.n;
  const approval = task.approvals.find(({ id }) => id === event.approval);
  const lines = approval
    ? [
        approval.question,
        ...approval.causes.map(({ label, detail }) => `- ${label}: ${detail}`),
        `Answer in the dashboard, or: nightkeep approve ${approval.id}`,
      ]
    : [isCurrent ? task.reason : event.detail, event.kind === "offered" && task.url, isCurrent && task.summary];
  return {
    id: `task:${task.id}:${event.n}`,
    kind: event.kind === "approval_asked" ? "approval" : event.kind,
    at: event.at,
    title: `${HEADINGS[event.kind]} in ${task.repo}: ${task.goal}`,
    body: lines.filter(Boolean).join("\n"),
    repo: task.repo,
    task: task.id,
    approval: approval?.id,
  };
}
