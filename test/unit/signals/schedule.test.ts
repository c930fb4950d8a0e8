import { expect, test } from "vitest";
import { advanceSchedule } from "#services/signal-source/ticks.js";

const NINE_TO_SIX = { startMinute: 9 * 60, endMinute: 18 * 60 };
const YEAR_MS = 365 * 86_400_000;

function startSchedule(rules, start) {
  const all = { timezone: "UTC", workHours: NINE_TO_SIX, patrolMs: YEAR_MS, ...rules };
  let last = advanceSchedule(all, undefined, Date.parse(start));
  const wakeAt = (time) => {
    last = advanceSchedule(all, last.schedule, new Date(time).getTime());
    return last.ticks.map((tick) => tick.id);
  };
  /** Wakes only when asked to, and gives the times of one kind. */
  function runUntil(end, kind) {
    const times = [];
    while (last.wakeAtMs <= Date.parse(end)) {
      const atMs = last.wakeAtMs;
      if (wakeAt(atMs).some((id) => id.startsWith(kind))) times.push(new Date(atMs).toISOString().slice(5, 16));
    }
    return times;
  }
  return { first: last.ticks, wakeAt, runUntil };
}

test("a new installation sends nothing for the time before it", () => {
  expect(startSchedule({}, "2026-06-01T12:00Z").first).toEqual([]);
});

test("the morning comes once for each local day of the configured zone", () => {
  const schedule = startSchedule({ timezone: "Asia/Shanghai" }, "2026-06-01T00:00Z");
  expect(schedule.runUntil("2026-06-03T00:00Z", "morning")).toEqual(["06-01T01:00", "06-02T01:00"]);
});

test.each([
  ["2026-03-28T00:00Z", "2026-03-30T12:00Z", ["03-28T01:30", "03-29T01:00", "03-30T00:30"]],
  ["2026-10-24T00:00Z", "2026-10-26T12:00Z", ["10-24T00:30", "10-25T00:30", "10-26T01:30"]],
])("a morning at 02:30 comes once on the clock-change night after %s", (start, end, times) => {
  const rules = { timezone: "Europe/Oslo", workHours: { startMinute: 150, endMinute: 600 }, patrolMs: 1_800_000 };
  expect(startSchedule(rules, start).runUntil(end, "morning")).toEqual(times);
});

test("a morning missed by a minute is sent once", () => {
  const { wakeAt } = startSchedule({}, "2026-06-01T08:59:30Z");
  expect(wakeAt("2026-06-01T09:00:30Z")).toEqual(["morning_greeting-2026-06-01"]);
  expect(wakeAt("2026-06-01T09:00:31Z")).toEqual([]);
});

test("three days of downtime give one catch-up and one patrol", () => {
  const { wakeAt } = startSchedule({ patrolMs: 1_800_000 }, "2026-06-01T08:00Z");
  expect(wakeAt("2026-06-04T20:00Z")).toEqual(["daily_summary-2026-06-04", expect.stringMatching(/^patrol/)]);
  expect(wakeAt("2026-06-04T20:01Z")).toEqual([]);
});

test("a night shift ends on the day after it starts", () => {
  const schedule = startSchedule({ workHours: { startMinute: 22 * 60, endMinute: 6 * 60 } }, "2026-06-01T12:00Z");
  expect(schedule.runUntil("2026-06-03T12:00Z", "daily_summary")).toEqual(["06-02T06:00", "06-03T06:00"]);
});

test("without work hours there are only patrols", () => {
  const { wakeAt } = startSchedule({ workHours: undefined, patrolMs: 1_800_000 }, "2026-06-01T08:45Z");
  expect(wakeAt("2026-06-01T09:14Z")).toEqual([]);
  expect(wakeAt("2026-06-01T09:15Z")).toEqual([expect.stringMatching(/^patrol/)]);
});
