import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import type { Bus } from "#shared/bus/connect.js";
import { backlogOf, type ConsumerSpec } from "#shared/bus/consume.js";
import { recordStore } from "#shared/bus/records.js";
import { publish } from "#shared/bus/stream.js";
import type { Config } from "#shared/config/config.js";
import type { Activity } from "#shared/domain/signal-body.js";

const ACTIVITY_SUBJECT = "nightkeep.activity";
const SESSION_LIFE_MS = 30 * 86_400_000;

export const ACTIVITY: ConsumerSpec = {
  name: "sessions",
  stream: { name: "NIGHTKEEP_ACTIVITY", subjects: [ACTIVITY_SUBJECT], kind: "queue", maxMessages: 100_000 },
};

const sessionSchema = z.object({
  v: z.literal(1),
  session: z.string(),
  repo: z.string().nullable(),
  /** The latest that the session gave. */
  summary: z.string(),
  last_activity_at: z.iso.datetime(),
  /** That activity's place in its stream. It names the silence that follows, and makes a redelivery harmless. */
  sequence: z.number().int(),
  /** The last signal sent about this silence. */
  announced: z.enum(["session_completed", "session_idle"]).nullable(),
});
export type Session = z.infer<typeof sessionSchema>;

export const sessionStore = recordStore("sessions", sessionSchema, SESSION_LIFE_MS);

export function sessionKey({ repo, session }: Pick<Session, "repo" | "session">): string {
  return hashOf([repo, session], 24);
}

export async function sendActivity(bus: Bus, activity: Activity): Promise<void> {
  await publish(bus, ACTIVITY.stream, ACTIVITY_SUBJECT, activity);
}

/** The signal that the session's present silence leads to next, and when. */
export function nextThreshold({ announced, last_activity_at }: Session, signals: Config["signals"]) {
  const sinceMs = Date.parse(last_activity_at);
  if (announced === "session_idle") return undefined;
  return announced
    ? ({ kind: "session_idle", atMs: sinceMs + signals.sessionIdleMs } as const)
    : ({ kind: "session_completed", atMs: sinceMs + signals.sessionCompletedMs } as const);
}

/** All activity is recorded, and no silence is waiting to be announced. */
export async function sessionsSettled(bus: Bus, signals: Config["signals"], nowMs: number): Promise<boolean> {
  if ((await backlogOf(bus, ACTIVITY)) > 0) return false;
  const sessions = [...(await sessionStore(bus).all()).values()];
  return sessions.every((session) => (nextThreshold(session, signals)?.atMs ?? Number.POSITIVE_INFINITY) > nowMs);
}
