import { z } from "zod";
import { decode } from "#shared/bus/codec.js";
import type { Bus } from "#shared/bus/connect.js";
import { publish, readStream, type StreamSpec, streamState } from "#shared/bus/stream.js";
import { clipEvent, transcriptEventSchema } from "#shared/domain/transcript.js";

const TRANSCRIPTS: StreamSpec = {
  name: "NIGHTKEEP_TRANSCRIPTS",
  subjects: ["nightkeep.log.*"],
  kind: "log",
  maxMessages: 500_000,
  maxMessagesPerSubject: 10_000,
  maxAgeMs: 90 * 86_400_000,
};

const lineSchema = z.object({
  v: z.literal(1),
  at: z.string(),
  attempt: z.number(),
  /** A step's id, or the stage for the verifier's and the planner's lines. */
  step: z.string(),
  event: transcriptEventSchema,
});
export type TranscriptLine = z.infer<typeof lineSchema>;

/** The caller redacts secrets first. */
export async function appendTranscript(bus: Bus, task: string, line: Omit<TranscriptLine, "v">): Promise<void> {
  await publish(bus, TRANSCRIPTS, `nightkeep.log.${task}`, { v: 1, ...line, event: clipEvent(line.event) });
}

/** Oldest first. To follow a task, pass the last `sequence` back as `after`. */
export async function readTranscript(bus: Bus, task: string, after = 0, limit?: number) {
  const messages = await readStream(bus, TRANSCRIPTS, {
    subject: `nightkeep.log.${task}`,
    fromSequence: after + 1,
    limit,
  });
  return messages.map(({ data, sequence }) => ({ ...decode(lineSchema, data, `Log line ${sequence}`), sequence }));
}

/** Changes whenever any task's transcript does. */
export async function transcriptsRevision(bus: Bus): Promise<number> {
  return (await streamState(bus, TRANSCRIPTS)).lastSequence;
}
