import { z } from "zod";
import { clip } from "#shared/base/text.js";

/** The most text that one event holds. */
const MAX_EVENT_CHARS = 16_000;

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

export function clipEvent(event: TranscriptEvent): TranscriptEvent {
  return event.type === "tool_call"
    ? { ...event, input: clip(event.input, MAX_EVENT_CHARS) }
    : { ...event, text: clip(event.text, MAX_EVENT_CHARS) };
}
