import type { Config } from "#shared/config/config.js";
import { cooldownMsFor } from "#shared/config/lookup.js";
import { currentWindow, formatLocal } from "#shared/domain/calendar.js";
import type { Held } from "#shared/domain/filter-state.js";
import { countPass, hourlyRoomAt, type Memory, slotOf } from "./memory.js";

export type FilterRules = Config["filter"] & Pick<Config, "timezone">;

/** What the rules go by: the same for a signal that has just come and for one that was held. */
export type Candidate = Pick<Held, "kind" | "clock" | "check">;

export type Ruling = { outcome: "passed" } | { outcome: "dropped" | "held"; reason: string; untilMs: number };

/** The rules at one instant. Calendar arithmetic is slow, so a batch does it once and not for each signal. */
export interface Moment {
  rules: FilterRules;
  nowMs: number;
  quietUntilMs: number | undefined;
  local(atMs: number): string;
}

export function momentAt(rules: FilterRules, nowMs: number): Moment {
  const formatted = new Map<number, string>();
  return {
    rules,
    nowMs,
    quietUntilMs: rules.quietHours && currentWindow(nowMs, rules.quietHours, rules.timezone)?.endMs,
    local(atMs) {
      const text = formatted.get(atMs) ?? formatLocal(atMs, rules.timezone);
      formatted.set(atMs, text);
      return text;
    },
  };
}

/** Quiet hours, then the cooldown, then the hourly limit. Changes nothing. */
export function rule(candidate: Candidate, memory: Memory, moment: Moment): Ruling {
  return quietHours(candidate, moment) ?? cooldown(candidate, memory, moment) ?? hourlyLimit(candidate, memory, moment);
}

/** Starts the signal's cooldown and counts it toward the hourly limit. */
export function recordPass(candidate: Candidate, memory: Memory, { rules, nowMs }: Moment): void {
  const lengthMs = cooldownMsFor(rules, candidate.kind);
  if (lengthMs > 0) {
    const failure = candidate.check?.failure ?? null;
    memory.cooldowns.set(candidate.clock, { startMs: nowMs, endMs: nowMs + lengthMs, failure });
  }
  if (isLimited(candidate)) countPass(memory, nowMs);
}

function isLimited({ kind, check }: Candidate): boolean {
  return !check && kind !== "patrol";
}

function quietHours({ kind }: Candidate, { rules, quietUntilMs: untilMs, local }: Moment): Ruling | undefined {
  if (untilMs === undefined || rules.quietHours?.allow.includes(kind)) return undefined;
  if (kind === "patrol") return { outcome: "dropped", reason: "A patrol in quiet hours is not kept.", untilMs };
  return { outcome: "held", reason: `Held for quiet hours, until ${local(untilMs)}.`, untilMs };
}

function cooldown({ clock, check }: Candidate, memory: Memory, { local }: Moment): Ruling | undefined {
  const running = memory.cooldowns.get(clock);
  if (!running) return undefined;
  const untilMs = running.endMs;
  // Coming back to the commit that passed is news too, if another failure has been held since.
  if (check && (check.failure !== running.failure || memory.held.has(slotOf({ clock, check })))) {
    return { outcome: "held", reason: `A new failure, held for the cooldown, until ${local(untilMs)}.`, untilMs };
  }
  const reason = `In cooldown until ${local(untilMs)}: one with the same kind, repo, session and key has passed.`;
  return { outcome: "dropped", reason, untilMs };
}

function hourlyLimit(candidate: Candidate, memory: Memory, { rules: { maxHourly } }: Moment): Ruling {
  if (!isLimited(candidate) || memory.passesThisHour < maxHourly) return { outcome: "passed" };
  const reason = `Held for the hourly limit (filter.max_hourly = ${maxHourly}).`;
  return { outcome: "held", reason, untilMs: hourlyRoomAt(memory, maxHourly) };
}
