import { z } from "zod";

/** The most text that one event holds. */
export const MAX_EVENT_CHARS = 16_000;

/** What a step did, as `logs` and the console show it. Every agent's run is told in these same events. */
export const transcriptEventSchema = z.discriminatedUnion("type", [
  /** What the agent was asked. */
  z.object({ type: z.literal("prompt"), text: z.string() }),
  /** What the model said. */
  z.object({ type: z.literal("text"), text: z.string() }),
  /** `input` is the call's arguments as the model wrote them, usually JSON. */
  z.object({ type: z.literal("tool_call"), id: z.string(), name: z.string(), input: z.string() }),
  z.object({ type: z.literal("tool_result"), id: z.string(), ok: z.boolean(), text: z.string() }),
  /** What a command printed. */
  z.object({ type: z.literal("output"), text: z.string() }),
  /** Nightkeep's own remark, such as a cap being reached. */
  z.object({ type: z.literal("note"), text: z.string() }),
]);
export type TranscriptEvent = z.infer<typeof transcriptEventSchema>;

/** Cuts the middle out of a long text, since a log's cause is at its start and its verdict at its end. */
export function clip(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const gap = (count: number) => `\n[… ${count} characters left out …]\n`;
  const kept = Math.max(0, maxChars - gap(text.length).length);
  const head = Math.floor(kept / 3);
  const cut = text.slice(0, head) + gap(text.length - kept) + text.slice(text.length - (kept - head));
  // A cut through a surrogate pair leaves half a character, which providers refuse as invalid JSON.
  return cut.replace(/\p{Surrogate}/gu, "\uFFFD");
}

export function clipEvent(event: TranscriptEvent): TranscriptEvent {
  return event.type === "tool_call"
    ? { ...event, input: clip(event.input, MAX_EVENT_CHARS) }
    : { ...event, text: clip(event.text, MAX_EVENT_CHARS) };
}
