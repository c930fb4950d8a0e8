import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { type NextRun, repeat } from "#shared/base/repeat.js";
import { RecordStore } from "#shared/bus/records.js";
import { type DailyWindow, lastOccurrence, nextOccurrence } from "#shared/domain/calendar.js";
import type { BuiltInKind } from "#shared/domain/signal.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { sendSignal } from "#shared/store/signals.js";

const SCHEDULE_KEY = "schedule";

/** Sends the morning, the evening and the patrol. Resolves once those that are already due are sent. */
export async function startTicks(context: ActorContext): Promise<void> {
  const first = await sendDueTicks(context);
  context.spawn(() => repeat({ ...context, first }, () => sendDueTicks(context)));
}

/** Sends before it records, so a crash in between repeats an id, which the filter drops, and loses nothing. */
async function sendDueTicks({ bus, config, clock }: ActorContext): Promise<NextRun> {
  const store = new RecordStore(bus, { name: "ticks", schema: scheduleSchema });
  const rules = { ...config.signals, timezone: config.timezone };
  for (;;) {
    const { value, revision } = await store.read(SCHEDULE_KEY);
    const { schedule, ticks, wakeAtMs } = advanceSchedule(rules, value, clock.now());
    for (const { kind, id, summary } of ticks) await sendSignal(bus, kind, { id, summary });
    if (isDeepStrictEqual(schedule, value) || (await store.write(SCHEDULE_KEY, schedule, revision)))
      return { atMs: wakeAtMs };
  }
}

const scheduleSchema = z.object({
  v: z.literal(1),
  /** The last local day that each has been sent or passed over for. Null while there are no work hours. */
  days: z.object({ morning_greeting: z.string(), daily_summary: z.string() }).nullable(),
  last_patrol_ms: z.number(),
});
export type SentTicks = z.infer<typeof scheduleSchema>;

export interface ScheduleRules {
  timezone: string;
  workHours?: DailyWindow | undefined;
  patrolMs: number;
}

/** Its id is derived from the stored schedule, so copies that race, or one that restarts, send the same signal. */
export interface Tick {
  kind: BuiltInKind;
  id: string;
  summary: string;
}

const SUMMARIES = { morning_greeting: "Work hours start", daily_summary: "Work hours end" };

/** What the clock has to send now. A new installation owes nothing for the time before it. */
export function advanceSchedule(rules: ScheduleRules, stored: SentTicks | undefined, nowMs: number) {
  const { days, ticks } = workHourTicks(rules, stored?.days ?? null, nowMs);
  let lastPatrolMs = Math.min(stored?.last_patrol_ms ?? nowMs, nowMs);
  if (nowMs >= lastPatrolMs + rules.patrolMs) {
    ticks.push({ kind: "patrol", id: `patrol-${lastPatrolMs}`, summary: "Routine look at the repos" });
    lastPatrolMs = nowMs;
  }
  const minutes = rules.workHours ? [rules.workHours.startMinute, rules.workHours.endMinute] : [];
  const wakeAtMs = Math.min(
    lastPatrolMs + rules.patrolMs,
    ...minutes.map((minute) => nextOccurrence(nowMs, minute, rules.timezone)),
  );
  const schedule: SentTicks = { v: 1, days, last_patrol_ms: lastPatrolMs };
  return { schedule, ticks, wakeAtMs };
}

function workHourTicks(
  { workHours, timezone }: ScheduleRules,
  sent: SentTicks["days"],
  nowMs: number,
): { days: SentTicks["days"]; ticks: Tick[] } {
  if (!workHours) return { days: null, ticks: [] };
  const morning = { kind: "morning_greeting" as const, ...lastOccurrence(nowMs, workHours.startMinute, timezone) };
  const evening = { kind: "daily_summary" as const, ...lastOccurrence(nowMs, workHours.endMinute, timezone) };
  // Of all that were missed, only the latest still says something true about the day.
  const { kind, day } = morning.atMs >= evening.atMs ? morning : evening;
  const isOwed = sent !== null && day > sent[kind];
  return {
    days: { morning_greeting: morning.day, daily_summary: evening.day },
    ticks: isOwed ? [{ kind, id: `${kind}-${day}`, summary: `${SUMMARIES[kind]} (${day})` }] : [],
  };
}
