import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  addDays,
  currentWindow,
  formatLocal,
  lastOccurrence,
  localDay,
  localWeekday,
  nextMidnight,
  nextOccurrence,
  occurrenceOn,
} from "#shared/domain/calendar.js";

const at = Date.parse;
const NIGHT = { startMinute: 23 * 60, endMinute: 8 * 60 };

describe("the calendar", () => {
  test("goes by the given zone and not the host's", () => {
    const now = at("2026-06-06T17:00Z");
    expect(localDay(now, "Asia/Shanghai")).toBe("2026-06-07");
    expect(localWeekday(now, "Asia/Shanghai")).toBe(7);
    expect(formatLocal(now, "Asia/Shanghai")).toBe("Sun 2026-06-07 01:00");
    expect(nextOccurrence(now, 9 * 60, "Asia/Shanghai")).toBe(at("2026-06-07T01:00Z"));
  });

  test("a skipped time happens when the clocks jump over it", () => {
    expect(occurrenceOn("2026-03-29", 150, "Europe/Oslo")).toBe(at("2026-03-29T01:00Z"));
    expect(nextMidnight(at("2026-09-05T12:00Z"), "America/Santiago")).toBe(at("2026-09-06T04:00Z"));
  });

  test("a repeated time happens only the first time", () => {
    const first = at("2026-10-25T00:30Z");
    expect(nextOccurrence(first - 1, 150, "Europe/Oslo")).toBe(first);
    expect(nextOccurrence(first, 150, "Europe/Oslo")).toBe(at("2026-10-26T01:30Z"));
    expect(currentWindow(at("2026-10-25T01:15Z"), { startMinute: 0, endMinute: 150 }, "Europe/Oslo")).toBeUndefined();
  });

  test("a window over midnight includes its start, excludes its end and stretches with the night", () => {
    const span = { startMs: at("2026-10-24T21:00Z"), endMs: at("2026-10-25T07:00Z") };
    expect(currentWindow(span.startMs, NIGHT, "Europe/Oslo")).toEqual(span);
    expect(currentWindow(span.endMs - 1, NIGHT, "Europe/Oslo")).toEqual(span);
    expect(currentWindow(span.startMs - 1, NIGHT, "Europe/Oslo")).toBeUndefined();
    expect(currentWindow(span.endMs, NIGHT, "Europe/Oslo")).toBeUndefined();
  });

  test("each time of day happens once for each local day, in any zone", () => {
    const instants = fc.integer({ min: at("2026-01-01T00:00Z"), max: at("2027-01-01T00:00Z") });
    const zones = fc.constantFrom(...Intl.supportedValuesOf("timeZone"));
    fc.assert(
      fc.property(instants, fc.integer({ min: 0, max: 1439 }), zones, (now, minute, zone) => {
        const last = lastOccurrence(now, minute, zone);
        const next = nextOccurrence(now, minute, zone);
        expect(last.atMs).toBeLessThanOrEqual(now);
        expect(next).toBeGreaterThan(now);
        expect(lastOccurrence(next, minute, zone)).toEqual({ day: addDays(last.day, 1), atMs: next });
      }),
      { seed: 14, numRuns: 100 },
    );
  });
});
