import fc from "fast-check";
import { expect, test } from "vitest";
import { HOUR, MINUTE, redCheck, simulatedFilter } from "./simulated-filter.js";

// The evening before each zone's clock changes, and some ordinary days in any zone.
const settings = fc.oneof(
  fc.constantFrom(
    ["Europe/Oslo", "2026-03-28T20:00Z"],
    ["Europe/Oslo", "2026-10-24T20:00Z"],
    ["America/Santiago", "2026-09-05T23:00Z"],
    ["America/Santiago", "2026-04-04T22:00Z"],
    ["Australia/Lord_Howe", "2026-04-04T10:00Z"],
    ["Australia/Lord_Howe", "2026-10-03T10:00Z"],
  ),
  fc.tuple(fc.constantFrom(...Intl.supportedValuesOf("timeZone")), fc.constant("2026-07-01T00:00Z")),
);
const body = fc.oneof(
  fc.record({
    kind: fc.constantFrom("note", "urgent", "patrol", "check_failed"),
    repo: fc.constantFrom("api", "web", null),
    key: fc.constantFrom("a", "b", "test", null),
  }),
  fc.constantFrom("a", "b", "c").map((commit) => redCheck(commit)),
);
const scenarios = fc.record({
  setting: settings,
  maxHourly: fc.integer({ min: 1, max: 4 }),
  startMinute: fc.integer({ min: 0, max: 47 }).map((half) => half * 30),
  lengthMinutes: fc.integer({ min: 4, max: 28 }).map((half) => half * 30),
  steps: fc.array(fc.tuple(fc.array(body, { maxLength: 5 }), fc.integer({ min: 0, max: 90 * MINUTE })), {
    minLength: 8,
    maxLength: 16,
  }),
});

function play({ setting: [timezone, start], maxHourly, startMinute, lengthMinutes, steps }) {
  const quietHours = { startMinute, endMinute: (startMinute + lengthMinutes) % 1440, allow: ["urgent"] };
  const filter = simulatedFilter({ timezone, maxHourly, quietHours }, start);
  for (const [bodies, pauseMs] of steps) {
    filter.send(...bodies);
    filter.wait(pauseMs);
  }
  filter.wait(10 * 24 * HOUR);
  return { filter, passed: filter.log.filter((row) => row.outcome === "passed") };
}

function holds(property) {
  fc.assert(
    fc.property(scenarios, (scenario) => property(play(scenario), scenario)),
    { seed: 4, numRuns: 60 },
  );
}

test("no hour sees more passes than the limit, watched checks and patrols aside", () => {
  holds(({ passed }, { maxHourly }) => {
    const times = passed.filter(({ signal }) => !signal.check && signal.kind !== "patrol").map((row) => row.atMs);
    for (const atMs of times) {
      expect(times.filter((other) => other >= atMs && other < atMs + HOUR).length).toBeLessThanOrEqual(maxHourly);
    }
  });
});

test("nothing passes in quiet hours unless its kind is allowed", () => {
  holds(({ passed }, { setting: [timeZone], startMinute, lengthMinutes }) => {
    const clock = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" });
    const wallMinute = (atMs) => Date.parse(`${clock.format(atMs).replace(" ", "T")}Z`) / MINUTE;
    for (const { atMs } of passed.filter(({ signal }) => signal.kind !== "urgent")) {
      // When the clocks go back, the day stays at the latest time that it has shown until they catch up.
      const halfHourMs = atMs - (atMs % (15 * MINUTE));
      const shown = [atMs, ...[0, 1, 2, 3, 4].map((back) => halfHourMs - back * 15 * MINUTE - 1)];
      const minute = Math.max(...shown.map(wallMinute));
      expect((minute - startMinute) % 1440).toBeGreaterThanOrEqual(lengthMinutes);
    }
  });
});

test("every signal is decided, and every held one is released or replaced exactly once", () => {
  holds(({ filter }, { steps }) => {
    const refs = (rows) => rows.map((row) => row.ref);
    const ended = [...refs(filter.log.filter((row) => row.outcome !== "held")), ...filter.replaced];
    expect(filter.state.held).toEqual([]);
    expect(ended).toHaveLength(steps.flatMap(([bodies]) => bodies).length);
    expect(new Set(ended)).toEqual(new Set(refs(filter.log)));
  });
});

test("the last failure of a watched check always gets through", () => {
  holds(({ passed }, { steps }) => {
    const last = steps.flatMap(([bodies]) => bodies).findLast((sent) => sent.check);
    expect(passed.findLast(({ signal }) => signal.check)?.signal.check).toEqual(last?.check);
  });
});
