import { DateTime } from "luxon";

// Instants are milliseconds since the epoch, times of day are minutes after midnight, and zones are IANA names.

/** A span of each local day. One that does not end after its start runs over midnight. */
export interface DailyWindow {
  startMinute: number;
  endMinute: number;
}

/** One turn of a daily window: `startMs` is inside it and `endMs` is not. */
export interface WindowSpan {
  startMs: number;
  endMs: number;
}

const MINUTE_MS = 60_000;

/** Such as "2026-03-29". */
export function localDay(atMs: number, zone: string): string {
  return inZone(atMs, zone).toFormat("yyyy-MM-dd");
}

/** 1 is Monday and 7 is Sunday. */
export function localWeekday(atMs: number, zone: string): number {
  return inZone(atMs, zone).weekday;
}

/** Such as "Sun 2026-03-29 09:00". */
export function formatLocal(atMs: number, zone: string): string {
  return inZone(atMs, zone).toFormat("ccc yyyy-MM-dd HH:mm");
}

/**
 * The first instant of a local day at which the clocks show `minute` or later. So every time of day happens exactly
 * once a day: a skipped one when the clocks jump over it, and a repeated one on its first showing.
 */
export function occurrenceOn(day: string, minute: number, zone: string): number {
  const wall = DateTime.fromISO(day, { zone: "utc" }).plus({ minutes: minute });
  const readings = wall.setZone(zone, { keepLocalTime: true }).getPossibleOffsets();
  let atMs = Math.min(...readings.map((reading) => reading.toMillis()));
  // Luxon puts a skipped time as far after the jump as it was into the gap.
  while (wallClockMs(atMs - MINUTE_MS, zone) >= wall.toMillis()) atMs -= MINUTE_MS;
  return atMs;
}

/** The first occurrence of a time of day after `afterMs`. */
export function nextOccurrence(afterMs: number, minute: number, zone: string): number {
  for (let day = addDays(localDay(afterMs, zone), -1); ; day = addDays(day, 1)) {
    const atMs = occurrenceOn(day, minute, zone);
    if (atMs > afterMs) return atMs;
  }
}

/** The latest occurrence of a time of day at or before `nowMs`, and the local day that it belongs to. */
export function lastOccurrence(nowMs: number, minute: number, zone: string): { day: string; atMs: number } {
  for (let day = addDays(localDay(nowMs, zone), 1); ; day = addDays(day, -1)) {
    const atMs = occurrenceOn(day, minute, zone);
    if (atMs <= nowMs) return { day, atMs };
  }
}

export function nextMidnight(afterMs: number, zone: string): number {
  return nextOccurrence(afterMs, 0, zone);
}

/** The turn of the window that `nowMs` lies in, if any. */
export function currentWindow(nowMs: number, window: DailyWindow, zone: string): WindowSpan | undefined {
  const start = lastOccurrence(nowMs, window.startMinute, zone);
  const endDay = window.endMinute > window.startMinute ? start.day : addDays(start.day, 1);
  const endMs = occurrenceOn(endDay, window.endMinute, zone);
  return nowMs < endMs ? { startMs: start.atMs, endMs } : undefined;
}

export function addDays(day: string, days: number): string {
  return DateTime.fromISO(day, { zone: "utc", locale: "en-US" }).plus({ days }).toFormat("yyyy-MM-dd");
}

function wallClockMs(atMs: number, zone: string): number {
  return atMs + inZone(atMs, zone).offset * MINUTE_MS;
}

function inZone(atMs: number, zone: string): DateTime {
  const time = DateTime.fromMillis(atMs, { zone, locale: "en-US" });
  if (!time.isValid) throw new RangeError(`${atMs} in ${zone} is not a time: ${time.invalidReason}`);
  return time;
}
