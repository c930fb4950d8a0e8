import { z } from "zod";
import { plainText } from "#shared/base/terminal-text.js";
import { clip } from "#shared/base/text.js";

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
export type Draft = Pick<Notification, Essential> & Partial<Omit<Notification, Essential | "v">>;

/** Takes out control characters, and makes the title one short line. */
export function notificationOf({ id, kind, at, title, body, repo, task, approval, channel }: Draft): Notification {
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
