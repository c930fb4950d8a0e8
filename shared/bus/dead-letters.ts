import { z } from "zod";
import { decode } from "./codec.js";
import type { Bus } from "./connect.js";
import { publish, readLatest, type StoredMessage, type StreamSpec, streamState } from "./stream.js";

const DEAD_LETTERS: StreamSpec = {
  name: "NIGHTKEEP_DEAD_LETTERS",
  subjects: ["nightkeep.dead"],
  kind: "log",
  maxMessages: 1000,
  maxAgeMs: 30 * 86_400_000,
};
const MAX_BODY_BYTES = 256 * 1024;

const deadLetterSchema = z.object({
  v: z.literal(1),
  at: z.string(),
  consumer: z.string(),
  subject: z.string(),
  reason: z.string(),
  body_base64: z.string(),
});
export type DeadLetter = z.infer<typeof deadLetterSchema>;

export async function bury(bus: Bus, consumer: string, message: StoredMessage, reason: string): Promise<void> {
  const letter: DeadLetter = {
    v: 1,
    at: new Date().toISOString(),
    consumer,
    subject: message.subject,
    reason: reason.slice(0, 2000),
    body_base64: Buffer.from(message.data.subarray(0, MAX_BODY_BYTES)).toString("base64"),
  };
  await publish(bus, DEAD_LETTERS, "nightkeep.dead", letter, `${consumer}:${message.sequence}`);
}

export async function countDeadLetters(bus: Bus): Promise<number> {
  return (await streamState(bus, DEAD_LETTERS)).messages;
}

export async function latestDeadLetters(bus: Bus, limit: number): Promise<DeadLetter[]> {
  const messages = await readLatest(bus, DEAD_LETTERS, limit);
  return messages.map(({ data, sequence }) => decode(deadLetterSchema, data, `Dead letter ${sequence}`));
}
