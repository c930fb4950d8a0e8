import { z } from "zod";
import { type DailyWindow, lastOccurrence, nextOccurrence } from "#shared/domain/calendar.js";
import type { BuiltInKind } from "#shared/domain/signal.js";

export const scheduleSchema = z.object({
  v: z.literal(1),
  /** The last local day that each has been sent or passed over for. Null while there are no work hours. */
  days: z.object({ morning_greeting: z.string(), daily_summary: z.string() }).nullable(),
  last_patrol_ms: z.number(),
});
export type Schedule = z.infer<typeof scheduleSchema>;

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
export function advanceSchedule(rules: ScheduleRules, stored: Schedule | undefined, nowMs: number) {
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
  const schedule: Schedule = { v: 1, days, last_patrol_ms: lastPatrolMs };
  return { schedule, ticks, wakeAtMs };
}

function workHourTicks(
  { workHours, timezone }: ScheduleRules,
  sent: Schedule["days"],
  nowMs: number,
): { days: Schedule["days"]; ticks: Tick[] } {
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
