import { z } from "zod";
import { plainText } from "#shared/base/terminal-text.js";
import { clip } from "#shared/base/text.js";
import { markedSummary } from "#shared/domain/task/account.js";
import { answerCommand, type Task } from "#shared/domain/task/task.js";
import type { TaskEventMessage } from "#shared/store/task-events.js";

const MAX_TITLE_CHARS = 140;
const MAX_BODY_CHARS = 8000;

/** As it lies in the outbox. Its text may quote repos, signals and models, so each channel escapes it. */
export const notificationSchema = z.object({
  v: z.literal(1),
  /** The same at every delivery, so that a receiver can drop repeats. */
  id: z.string(),
  kind: z.enum(["offered", "approval", "done", "failed", "notice", "digest"]),
  at: z.string(),
  title: z.string(),
  body: z.string(),
  repo: z.string().nullable(),
  task: z.string().nullable(),
  approval: z.string().nullable(),
  /** Null: every channel. */
  channel: z.string().nullable(),
});
export type Notification = z.infer<typeof notificationSchema>;

type Essential = "id" | "kind" | "at" | "title" | "body";
export type NotificationDraft = Pick<Notification, Essential> & Partial<Omit<Notification, Essential | "v">>;

/** Queues a notification for every channel that it is meant for. A repeat of its id is harmless. */
export type Notify = (draft: NotificationDraft) => Promise<void>;

/** Takes out control characters, and makes the title one short line. */
export function notificationOf({
  id,
  kind,
  at,
  title,
  body,
  repo,
  task,
  approval,
  channel,
}: NotificationDraft): Notification {
  return {
    ...{ v: 1, id, kind, at },
    title: shortened(plainText(title).replace(/\s+/g, " ").trim(), MAX_TITLE_CHARS) || "Nightkeep",
    body: clip(plainText(body).trim(), MAX_BODY_CHARS),
    ...{ repo: repo ?? null, task: task ?? null, approval: approval ?? null, channel: channel ?? null },
  };
}

/** Cuts between characters, so that the sum of their sizes, with the ellipsis, is at most `limit`. */
export function shortened(text: string, limit: number, sizeOf = (part: string) => part.length): string {
  if (sizeOf(text) <= limit) return text;
  let room = limit - sizeOf("…");
  let kept = "";
  for (const character of text) {
    room -= sizeOf(character);
    if (room < 0) break;
    kept += character;
  }
  return `${kept}…`;
}

const HEADINGS = {
  offered: "Ready to review",
  approval_asked: "Approval needed",
  question_asked: "Answer needed",
  unrevised: "Not revised",
  done: "Report",
  failed: "Failed",
} as const;
const KINDS: Record<keyof typeof HEADINGS, Notification["kind"]> = {
  offered: "offered",
  approval_asked: "approval",
  question_asked: "approval",
  unrevised: "notice",
  done: "done",
  failed: "failed",
};
export type NewsEvent = TaskEventMessage & { kind: keyof typeof HEADINGS };

/** A failure that names a trouble as its cause has been told as that trouble. */
export function isNews(event: TaskEventMessage): event is NewsEvent {
  return event.kind in HEADINGS && event.trouble === undefined && !event.is_quiet;
}

/** The task may have moved on, so the event says what happened, and the task adds only what is still about it. */
export function taskNews(event: NewsEvent, task: Task): NotificationDraft {
  const isCurrent = task.history.at(-1)?.n === event.n;
  const approval = task.approvals.find(({ id }) => id === event.approval);
  const isOfOffer = event.kind === "offered" || event.kind === "unrevised";
  const revised = isOfOffer && task.revisions?.at(-1)?.outcome;
  const words = revised ? `Revision (not verified):\n${revised}` : markedSummary(task);
  const latestWords = event.kind === "unrevised" ? "" : words;
  const lines = approval
    ? [
        approval.question,
        ...approval.causes.map(({ label, detail }) => `- ${label}: ${detail}`),
        `Answer in the dashboard, or: nightkeep approve ${approval.id}`,
      ]
    : event.kind === "question_asked"
      ? [isCurrent ? task.reason : event.detail, `Answer in the dashboard, or: ${answerCommand(task)}`]
      : [isCurrent ? task.reason : event.detail, isOfOffer && task.url, isCurrent && latestWords];
  const warnings = event.kind === "offered" || approval ? (task.judgement?.warnings ?? []) : [];
  return {
    id: `task:${task.id}:${event.n}`,
    kind: KINDS[event.kind],
    at: event.at,
    title: `${HEADINGS[event.kind]} in ${task.repo}: ${task.goal}`,
    body: [...warnings.map(({ detail }) => `Warning: ${detail}`), ...lines].filter(Boolean).join("\n"),
    repo: task.repo,
    task: task.id,
    approval: approval?.id,
  };
}
