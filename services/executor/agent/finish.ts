import { z } from "zod";
import { headline } from "#shared/base/text.js";
import { parseArguments, type ToolCall } from "#shared/model/conversation.js";

const MAX_TITLE_CHARS = 200;

export const finishSchema = z
  .object({ title: z.string().optional(), summary: z.string().optional(), check: z.string().optional() })
  .refine(({ title, summary }) => `${title ?? ""}${summary ?? ""}`.trim() !== "", "needs a title and a summary")
  .meta({ required: ["title", "summary"] });

/** The title, a blank line and the summary. The first line becomes the title of the commit. */
export function summaryOf({ title = "", summary = "" }: z.infer<typeof finishSchema>): string {
  const [claim, rest] = /^\W*OUTDATED[ _]TESTS?\W*:\W*(\S[\s\S]*)/i.exec(title) ?? [];
  const parts = [headline(rest ?? title, MAX_TITLE_CHARS), claim?.trim(), summary.trim()];
  return parts.filter(Boolean).join("\n\n");
}

/** Undefined for any call but a well-formed `finish`. */
export function finishIn(call: ToolCall): z.infer<typeof finishSchema> | undefined {
  const parsed = call.name === "finish" ? parseArguments(call, finishSchema) : undefined;
  return parsed?.ok ? parsed.value : undefined;
}
