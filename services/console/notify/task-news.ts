import type { Task } from "../../../shared/domain/task/task.js";
import type { Trouble } from "../../../shared/store/notices.js";
import type { TaskEventMessage } from "../../../shared/store/task-events.js";
import type { Draft } from "./notification.js";

const HEADINGS = {
  offered: "Ready to review",
  approval_asked: "Approval needed",
  done: "Report",
  failed: "Failed",
} as const;
export type NewsEvent = TaskEventMessage & { kind: keyof typeof HEADINGS };

/** Shorter text could be in a task's reason by chance. */
const MIN_CAUSE_CHARS = 20;

export function isNews(event: TaskEventMessage): event is NewsEvent {
  return event.kind in HEADINGS;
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

/** Whether the task failed of a fault that has its own notification: one that names it, or whose cause it quotes. */
export function isToldAsTrouble(task: Task, troubles: Trouble[]): boolean {
  return troubles.some((trouble) => {
    if (trouble.task === task.id) return true;
    // The first line may start with the names of the checks that met the fault.
    const cause = trouble.body.replace(/\n.*/s, "").replace(/^.*?: /, "");
    return (trouble.repo ?? task.repo) === task.repo && cause.length >= MIN_CAUSE_CHARS && task.reason.includes(cause);
  });
}
