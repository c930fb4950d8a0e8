import { addDays, localDay, localWeekday, occurrenceOn } from "#shared/domain/calendar.js";
import type { Every } from "#shared/domain/skill.js";
import type { SkillRun } from "./skill-runs.js";

export interface Turn {
  /** Set while the routine may run. */
  dueSinceMs: number | undefined;
  /** When the calendar alone next changes that. */
  nextMs: number | null;
  /** It is to be recorded that this turn was seen, so that it is not caught up with later. */
  needsMark: boolean;
}

/**
 * An interval counts from the last run, and stays due. A weekday is due all that day; one that passed while
 * Nightkeep was down is caught up with once.
 */
export function turnOf(every: Every, { last, passed_at_ms }: SkillRun, nowMs: number, zone: string): Turn {
  if ("intervalMs" in every) {
    const dueMs = last ? last.at_ms + every.intervalMs : 0;
    const isDue = dueMs <= nowMs;
    return { dueSinceMs: isDue ? dueMs : undefined, nextMs: isDue ? null : dueMs, needsMark: false };
  }
  const daysAgo = (localWeekday(nowMs, zone) - every.weekday + 7) % 7;
  const day = addDays(localDay(nowMs, zone), -daysAgo);
  const startMs = occurrenceOn(day, 0, zone);
  const wasMissed = passed_at_ms !== null && passed_at_ms < startMs;
  const isDue = (daysAgo === 0 || wasMissed) && (last === null || last.at_ms < startMs);
  return {
    dueSinceMs: isDue ? startMs : undefined,
    nextMs: occurrenceOn(addDays(day, 7), 0, zone),
    needsMark: passed_at_ms === null || wasMissed,
  };
}
