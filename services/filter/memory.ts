import { hash } from "node:crypto";
import type { FilterState, Held } from "#shared/domain/filter.js";

const HOUR_MS = 3_600_000;
const ID_LIFE_MS = 7 * 24 * HOUR_MS;
// With the bounds on held signals and on a batch's rows, these keep the state inside one NATS message.
const MAX_IDS = 2_000;
const MAX_COOLDOWNS = 3_000;
const MAX_TURNS = 1_000;

export interface Cooldown {
  startMs: number;
  endMs: number;
  failure: string | null;
}

/** A working copy of the stored state, indexed for one batch. */
export interface FilterMemory {
  passedIds: Map<string, number>;
  seenIds: Map<string, number>;
  cooldowns: Map<string, Cooldown>;
  recentPasses: [atMs: number, count: number][];
  passesThisHour: number;
  /** By `slotOf`, oldest first. */
  held: Map<string, Held>;
  turns: (string | null)[];
}

/** 66 bits, so that what is remembered has one small size whatever a sender writes. */
export function digest(...parts: (string | null)[]): string {
  return hash("sha256", JSON.stringify(parts), "base64url").slice(0, 11);
}

/** A watched check waits apart, so that an outsider's signal with its key cannot replace it. */
export function slotOf({ clock, check }: Pick<Held, "clock" | "check">): string {
  return check ? `${clock}!` : clock;
}

/** Leaves out what has expired. Times in the future are pulled back, or a clock that was once wrong would mute it. */
export function recall(state: FilterState, nowMs: number): FilterMemory {
  const fresh = (ids: [string, number][]) => new Map(ids.filter(([, atMs]) => atMs + ID_LIFE_MS > nowMs));
  const cooldowns = new Map<string, Cooldown>();
  for (const [clock, startMs, endMs, failure] of state.cooldowns) {
    const aheadMs = Math.max(0, startMs - nowMs);
    if (endMs > nowMs) cooldowns.set(clock, { startMs: startMs - aheadMs, endMs: endMs - aheadMs, failure });
  }
  const recentPasses = state.recent_passes
    .filter(([atMs]) => atMs + HOUR_MS > nowMs)
    .map(([atMs, count]): [number, number] => [Math.min(atMs, nowMs), count]);
  return {
    passedIds: fresh(state.passed_ids),
    seenIds: fresh(state.seen_ids),
    cooldowns,
    recentPasses,
    passesThisHour: recentPasses.reduce((sum, [, count]) => sum + count, 0),
    held: new Map(state.held.map((held) => [slotOf(held), held])),
    turns: [...state.turns],
  };
}

export function memorize(
  memory: FilterMemory,
): Omit<FilterState, "v" | "batches" | "cursors" | "next_release_ms" | "pending"> {
  return {
    passed_ids: [...memory.passedIds].slice(-MAX_IDS),
    seen_ids: [...memory.seenIds].slice(-MAX_IDS),
    cooldowns: [...memory.cooldowns]
      .slice(-MAX_COOLDOWNS)
      .map(([clock, { startMs, endMs, failure }]) => [clock, startMs, endMs, failure]),
    recent_passes: memory.recentPasses,
    held: [...memory.held.values()],
    turns: memory.turns.slice(-MAX_TURNS),
  };
}

export function countPass(memory: FilterMemory, nowMs: number): void {
  const last = memory.recentPasses.at(-1);
  if (last && Math.floor(last[0] / 1000) === Math.floor(nowMs / 1000)) {
    last[0] = nowMs;
    last[1] += 1;
  } else {
    memory.recentPasses.push([nowMs, 1]);
  }
  memory.passesThisHour += 1;
}

/** When enough passes will have aged for one more. Never, under a limit of zero. */
export function hourlyRoomAt(memory: FilterMemory, maxHourly: number): number {
  let remaining = memory.passesThisHour;
  for (const [atMs, count] of memory.recentPasses) {
    remaining -= count;
    if (remaining < maxHourly) return atMs + HOUR_MS;
  }
  return Number.POSITIVE_INFINITY;
}
