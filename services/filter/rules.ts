import type { Config } from "#shared/config/config.js";
import { cooldownMsFor } from "#shared/config/lookup.js";
import { currentWindow, formatLocal } from "#shared/domain/calendar.js";
import type { Held, Outputs } from "#shared/domain/filter.js";
import { countPass, type FilterMemory, hourlyRoomAt, slotOf } from "./memory.js";

export type FilterRules = Config["filter"] & Pick<Config, "timezone"> & { branchPrefixes?: string[] };

/** What the rules go by: the same for a signal that has just come and for one that was held. */
export type Candidate = Pick<Held, "kind" | "clock" | "check">;

export type RuleResult = { outcome: "passed" } | { outcome: "dropped" | "held"; reason: string; untilMs: number };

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
export function applyRules(candidate: Candidate, memory: FilterMemory, moment: Moment): RuleResult {
  return quietHours(candidate, moment) ?? cooldown(candidate, memory, moment) ?? hourlyLimit(candidate, memory, moment);
}

/** Starts the signal's cooldown and counts it toward the hourly limit. */
export function recordPass(candidate: Candidate, memory: FilterMemory, { rules, nowMs }: Moment): void {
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

function quietHours({ kind }: Candidate, { rules, quietUntilMs: untilMs, local }: Moment): RuleResult | undefined {
  if (untilMs === undefined || rules.quietHours?.allow.includes(kind)) return undefined;
  if (kind === "patrol") return { outcome: "dropped", reason: "A patrol in quiet hours is not kept.", untilMs };
  return { outcome: "held", reason: `Held for quiet hours, until ${local(untilMs)}.`, untilMs };
}

function cooldown({ clock, check }: Candidate, memory: FilterMemory, { local }: Moment): RuleResult | undefined {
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

function hourlyLimit(candidate: Candidate, memory: FilterMemory, { rules: { maxHourly } }: Moment): RuleResult {
  if (!isLimited(candidate) || memory.passesThisHour < maxHourly) return { outcome: "passed" };
  const reason = `Held for the hourly limit (filter.max_hourly = ${maxHourly}).`;
  return { outcome: "held", reason, untilMs: hourlyRoomAt(memory, maxHourly) };
}

/** Bounds a batch's outputs. The rest leave in the next batch, which follows at once. */
const MAX_RELEASES = 200;

export type IsGreen = (repo: string | null, check: string) => boolean;
type Release = Outputs["released"][number];

/** Lets held signals leave: watched checks first, then the oldest of each repo in turn. */
export function releaseDue(memory: FilterMemory, moment: Moment, isGreen: IsGreen): Release[] {
  const releases: Release[] = [];
  let due = [...memory.held.values()];
  while (releases.length < MAX_RELEASES) {
    // Each pass may use up the hour's room, so what is due has to be asked again.
    due = due.filter((held) => isDue(held, memory, moment));
    const next = due.find((held) => held.check) ?? nextInTurn(due, memory.turns);
    if (!next) break;
    due.splice(due.indexOf(next), 1);
    memory.held.delete(slotOf(next));
    releases.push(release(next, memory, moment, isGreen));
  }
  return releases;
}

/** The first instant at which something may change for a held signal, or null if nothing will. */
export function nextReleaseAt(memory: FilterMemory, moment: Moment): number | null {
  let earliestMs = Number.POSITIVE_INFINITY;
  for (const held of memory.held.values()) {
    const result = applyRules(held, memory, moment);
    earliestMs = Math.min(earliestMs, result.outcome === "held" ? result.untilMs : moment.nowMs);
  }
  return Number.isFinite(earliestMs) ? earliestMs : null;
}

function isDue(held: Held, memory: FilterMemory, moment: Moment): boolean {
  return applyRules(held, memory, moment).outcome !== "held";
}

/** The oldest signal of the repo whose last turn is longest ago. */
function nextInTurn(due: Held[], turns: (string | null)[]): Held | undefined {
  const order = new Map(turns.map((repo, index) => [repo, index]));
  const lastTurn = (held: Held) => order.get(held.repo) ?? -1;
  let next = due[0];
  for (const held of due) if (next && lastTurn(held) < lastTurn(next)) next = held;
  return next;
}

function release(held: Held, memory: FilterMemory, moment: Moment, isGreen: IsGreen): Release {
  const { ref, repo, check } = held;
  const since = moment.local(held.since_ms);
  if (check && isGreen(repo, check.name)) {
    return { ref, outcome: "dropped", reason: `It was held from ${since}, and the check is green by now.` };
  }
  const result = applyRules(held, memory, moment);
  if (result.outcome !== "passed") return { ref, outcome: "dropped", reason: result.reason };
  recordPass(held, memory, moment);
  if (!check) memory.turns = [...memory.turns.filter((other) => other !== repo), repo];
  return { ref, outcome: "passed", reason: `Passed, after being held from ${since}.` };
}
