import { z } from "zod";
import { ifProblem } from "#shared/base/problem.js";
import { type NextRun, repeat } from "#shared/base/repeat.js";
import { RecordStore } from "#shared/bus/records.js";
import { lastOccurrence, nextOccurrence } from "#shared/domain/calendar.js";
import { isoTime } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import type { Notify } from "./notification.js";

const DIGEST_KEY = "morning";
const USUAL_START_MINUTE = 9 * 60;
const RETRY_MS = 60_000;

/** The last local day whose digest was sent or passed over, and when it was sent. */
const lastDigestSchema = z.object({ v: z.literal(1), day: z.string(), sent_at_ms: z.number().nullable() });

/** One digest for each local day, when work hours start. After downtime there is one, which covers all of it. */
export async function startMorningDigest(context: ActorContext, notify: Notify): Promise<void> {
  const { bus, config, clock, log, spawn } = context;
  const store = new RecordStore(bus, { name: "digest", schema: lastDigestSchema });
  const minute = config.signals.workHours?.startMinute ?? USUAL_START_MINUTE;

  async function send(day: string, nowMs: number, sinceMs: number | undefined): Promise<void> {
    const { buildDigest } = await import("#shared/app/digest.js");
    const { digestHeadline, digestText } = await import("#shared/app/digest-text.js");
    const digest = await buildDigest(bus, config, nowMs, { sinceMs });
    const title = `Nightkeep digest: ${digestHeadline(digest)}`;
    // Copies that race, and one that dies before it has recorded the day, queue the same id.
    await notify({ id: `digest:${day}`, kind: "digest", at: isoTime(nowMs), title, body: digestText(digest) });
  }

  async function sendIfDue(): Promise<NextRun> {
    const nowMs = clock.now();
    const { day } = lastOccurrence(nowMs, minute, config.timezone);
    const { value: last, revision } = await store.read(DIGEST_KEY);
    if (!last || last.day < day) {
      // A new installation owes nothing for the morning before it.
      const isOwed = last !== undefined && config.channels.length > 0;
      if (isOwed) await send(day, nowMs, last.sent_at_ms ?? undefined);
      await store.write(DIGEST_KEY, { v: 1, day, sent_at_ms: isOwed ? nowMs : null }, revision);
    }
    return { atMs: nextOccurrence(nowMs, minute, config.timezone) };
  }

  const putOff = ifProblem(({ message }) => {
    log.error(`The digest is put off. ${message}`);
    return { atMs: clock.now() + RETRY_MS };
  });
  const first = await sendIfDue().catch(putOff);
  spawn(() => repeat({ ...context, first }, () => sendIfDue().catch(putOff)));
}
