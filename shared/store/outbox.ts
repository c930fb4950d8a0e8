import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { backlogOf } from "#shared/bus/consume.js";
import { recordStore } from "#shared/bus/records.js";
import { type StreamSpec, streamState } from "#shared/bus/stream.js";
import type { Config } from "#shared/config/config.js";
import { currentWindow } from "#shared/domain/calendar.js";
import { noticeConsumer } from "./notices.js";
import { taskEventConsumer } from "./task-events.js";

const DAY_MS = 86_400_000;

export const OUTBOX_SUBJECT = "nightkeep.notification";
/** Every notification, once. Each channel reads it at its own pace, so a dead one holds up no other. */
export const OUTBOX: StreamSpec = {
  name: "NIGHTKEEP_OUTBOX",
  subjects: [OUTBOX_SUBJECT],
  kind: "log",
  maxMessages: 5000,
  maxAgeMs: 30 * DAY_MS,
  duplicateWindowMs: 7 * DAY_MS,
};

export const NOTICES_TO_TELL = noticeConsumer("console");
export const EVENTS_TO_TELL = taskEventConsumer("console");

const progressSchema = z.object({
  v: z.literal(1),
  /** The last place in the outbox that the channel has finished with. */
  sent_up_to: z.number(),
  /** Set while the next notification is being retried. */
  failure: z
    .object({
      tries: z.number(),
      reason: z.string(),
      retry_at_ms: z.number(),
      /** Of the address and token that failed, so that mended ones are tried at once. */
      fingerprint: z.string(),
    })
    .nullable(),
});
export type ChannelProgress = z.infer<typeof progressSchema>;

/** One record for each channel, by name. */
export const channelStore = recordStore("channels", progressSchema);

export function quietUntilMs({ filter, timezone }: Config, nowMs: number): number | undefined {
  return filter.quietHours && currentWindow(nowMs, filter.quietHours, timezone)?.endMs;
}

/** How far behind each configured channel is. */
export async function channelBacklogs(bus: Bus, config: Config) {
  const { firstSequence, lastSequence } = await streamState(bus, OUTBOX);
  return Promise.all(
    config.channels.map(async ({ name, kind }) => {
      const progress = await channelStore(bus).get(name);
      const waiting = lastSequence - Math.max(progress?.sent_up_to ?? lastSequence, firstSequence - 1);
      return { name, kind, waiting, error: progress?.failure?.reason ?? null };
    }),
  );
}

/** Everything that has happened is sent, or waits for quiet hours to end or for a failing channel. */
export async function notificationsSettled(bus: Bus, config: Config, nowMs: number): Promise<boolean> {
  if (config.channels.length === 0 || quietUntilMs(config, nowMs) !== undefined) return true;
  if ((await backlogOf(bus, EVENTS_TO_TELL)) + (await backlogOf(bus, NOTICES_TO_TELL)) > 0) return false;
  return (await channelBacklogs(bus, config)).every(({ waiting, error }) => waiting === 0 || error !== null);
}
