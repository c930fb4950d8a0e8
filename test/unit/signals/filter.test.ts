import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, redCheck, simulatedFilter } from "./simulated-filter.js";

const NIGHT = { startMinute: 23 * 60, endMinute: 8 * 60, allow: [] };
const outcomes = (rows) => rows.map((row) => row.outcome);
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe("repeated ids", () => {
  test("are dropped, even after a storm of other ids", () => {
    const filter = simulatedFilter();
    filter.send({ id: "build-1" });
    filter.send(...many(5000, (index) => ({ id: `storm-${index}`, session: "nightkeep-1" })));
    expect(filter.send({ id: "build-1" })).toMatchObject([
      { outcome: "dropped", reason: expect.stringContaining("duplicate") },
    ]);
  });

  test("cannot be used up in advance to mute a watched check", () => {
    const filter = simulatedFilter();
    expect(outcomes(filter.send({ id: "same" }, { ...redCheck("a"), id: "same" }))).toEqual(["passed", "passed"]);
  });
});

describe("echoes", () => {
  test.each([
    { kind: "check_failed", data: { branch: "nightkeep/t1" } },
    { kind: "push", data: { ref: "refs/heads/nightkeep/t1" } },
    { kind: "check_failed", key: "nightkeep/t1" },
    { kind: "session_idle", session: "nightkeep-t1" },
    { kind: "task_failed", data: { caused_by: "check_failed" } },
    { kind: "task_failed", data: { caused_by: "task_failed" } },
  ])("%j is dropped, not held, in quiet hours", (body) => {
    const [row] = simulatedFilter({ quietHours: NIGHT }, "2026-06-01T02:00Z").send(body);
    expect(row.outcome).toBe("dropped");
    expect(row.reason).toContain("echo");
  });

  test.each([
    { kind: "check_failed", data: { branch: "feature/nightkeep/docs" } },
    { kind: "task_failed", data: { caused_by: "morning_greeting" } },
    redCheck("a", { name: "nightkeep/lint" }),
  ])("%j is no echo", (body) => {
    expect(outcomes(simulatedFilter().send(body))).toEqual(["passed"]);
  });
});

describe("cooldowns", () => {
  test("drop repeats until they end, and repeats do not prolong them", () => {
    const filter = simulatedFilter();
    const failure = { kind: "check_failed", key: "e2e" };
    filter.send(failure);
    filter.wait(10 * MINUTE - 1);
    expect(filter.send(failure)[0].reason).toContain("cooldown until Mon 2026-06-01 12:10");
    filter.wait(1);
    expect(outcomes(filter.send(failure))).toEqual(["passed"]);
  });

  test("one check, session or repo never mutes another", () => {
    const bodies = [{ key: "a" }, { key: "b" }, { session: "a" }, { session: "b" }, { key: "a", repo: "web" }];
    const rows = simulatedFilter().send(...bodies.map((body) => ({ kind: "check_failed", ...body })));
    expect(outcomes(rows)).toEqual(many(5, () => "passed"));
  });

  test("a kind named like an object's property has none", () => {
    const filter = simulatedFilter();
    expect(outcomes(filter.send({ kind: "constructor" }, { kind: "constructor" }))).toEqual(["passed", "passed"]);
  });

  test("do not outlast a clock that was set back", () => {
    const filter = simulatedFilter({}, "2036-01-01T00:00Z");
    filter.send({ kind: "check_failed" });
    filter.nowMs = Date.parse("2026-01-01T00:00Z");
    filter.send({ kind: "note" });
    filter.wait(10 * MINUTE);
    expect(outcomes(filter.send({ kind: "check_failed" }))).toEqual(["passed"]);
  });
});

describe("a watched check", () => {
  test("that is red, green and red again is held for the cooldown and then passes, over the hourly limit", () => {
    const filter = simulatedFilter({ maxHourly: 1 });
    filter.send(...many(1100, (index) => ({ key: `k${index}` })));
    expect(outcomes(filter.send(redCheck("a"), redCheck("a")))).toEqual(["passed", "dropped"]);
    expect(outcomes(filter.send(redCheck("c", { lastGreen: "b" })))).toEqual(["held"]);
    expect(filter.wait(10 * MINUTE)).toMatchObject([{ outcome: "passed", signal: { check: { commit: "c" } } }]);
  });

  test("is dropped on release if it has turned green", () => {
    const filter = simulatedFilter();
    filter.send(redCheck("a"), redCheck("b"));
    filter.green.add("test");
    const [row] = filter.wait(HOUR);
    expect(row.outcome).toBe("dropped");
    expect(row.reason).toContain("green");
  });

  test("is neither replaced nor muted by an outsider's signal with its key", () => {
    const filter = simulatedFilter({ quietHours: NIGHT }, "2026-06-01T02:00Z");
    const outsider = { kind: "check_failed", key: "test" };
    filter.send(outsider, redCheck("a"), outsider);
    expect(filter.wait(6 * HOUR)).toMatchObject([
      { outcome: "passed", signal: { check: { commit: "a" } } },
      { outcome: "dropped", signal: { check: null } },
    ]);
  });
});

describe("quiet hours", () => {
  test("hold the newest signal of each key until they end, let allowed kinds through and drop patrols", () => {
    const rules = { timezone: "Asia/Shanghai", quietHours: { ...NIGHT, allow: ["check_failed"] } };
    const filter = simulatedFilter(rules, "2026-06-01T18:00Z");
    filter.send({ summary: "older" });
    const night = filter.send({ summary: "newer" }, { kind: "check_failed" }, { kind: "patrol" });
    expect(outcomes(night)).toEqual(["held", "passed", "dropped"]);
    expect(filter.replaced).toEqual(["public-1"]);
    expect(filter.wait(24 * HOUR)).toMatchObject([
      { outcome: "passed", atMs: Date.parse("2026-06-02T00:00Z"), signal: { summary: "newer" } },
    ]);
  });

  test.each([
    ["2026-03-29T00:59Z", "2026-03-29T06:00Z"],
    ["2026-10-25T00:30Z", "2026-10-25T07:00Z"],
    ["2026-10-25T01:30Z", "2026-10-25T07:00Z"],
  ])("on a clock-change night in Oslo, a signal of %s leaves at %s", (sent, released) => {
    const filter = simulatedFilter({ timezone: "Europe/Oslo", quietHours: NIGHT }, sent);
    filter.send({});
    expect(filter.wait(24 * HOUR)).toMatchObject([{ outcome: "passed", atMs: Date.parse(released) }]);
  });
});

describe("the hourly limit", () => {
  test("neither holds nor counts patrols", () => {
    const rows = simulatedFilter({ maxHourly: 1 }).send({ kind: "patrol" }, {}, { kind: "patrol" }, {});
    expect(outcomes(rows)).toEqual(["passed", "passed", "passed", "held"]);
  });

  test("releases oldest first, taking turns across repos even when room comes one at a time", () => {
    const filter = simulatedFilter({ maxHourly: 1 });
    filter.send({}, ...["a1", "a2", "a3", "b1", "b2", "c1"].map((key) => ({ repo: key[0], key })));
    expect(filter.wait(6 * HOUR).map((row) => row.signal.key)).toEqual(["a1", "b1", "c1", "a2", "b2", "a3"]);
  });

  test("gives room to held signals before newcomers, however many are due", () => {
    const filter = simulatedFilter({ maxHourly: 300 });
    filter.send(...many(600, (index) => ({ key: `k${index}` })));
    filter.nowMs += HOUR;
    expect(outcomes(filter.send({ key: "late" }))).toEqual([...many(300, () => "passed"), "held"]);
  });

  test("holds 1,000 signals and drops further ones", () => {
    const rows = simulatedFilter({ maxHourly: 1 }).send(...many(1002, (index) => ({ key: `k${index}` })));
    expect(outcomes(rows)).toEqual(["passed", ...many(1000, () => "held"), "dropped"]);
  });
});

describe("the state", () => {
  test("folds a storm into a few rows whose counts add up", () => {
    const rows = simulatedFilter().send(...many(5000, (index) => ({ kind: "check_failed", key: `k${index % 100}` })));
    expect(rows).toHaveLength(200);
    expect(rows.reduce((sum, row) => sum + row.count, 0)).toBe(5000);
  });

  test("stays inside one NATS message with every table full", () => {
    const kind = "k".repeat(64);
    const quietHours = { ...NIGHT, allow: [kind] };
    const filter = simulatedFilter({ maxHourly: 1e6, cooldownsMs: { [kind]: HOUR }, quietHours }, "2026-06-01T02:00Z");
    const large = (index) => ({ id: `i${index}`, key: `${index}`.padEnd(512, "k"), summary: "é".repeat(32_000) });
    filter.send(...many(3100, (index) => ({ id: `p${index}`, kind, key: `p${index}` })));
    filter.send(...many(2100, (index) => ({ ...large(index), kind: "h".repeat(64), repo: "r".repeat(64) })));
    expect(filter.state.held).toHaveLength(1000);
    expect(filter.largestStateBytes).toBeLessThan(750_000);
  });

  test("forgets old ids and keys", () => {
    const filter = simulatedFilter();
    filter.send(...many(5, (index) => ({ id: `i${index}`, kind: "check_failed", key: `k${index % 2}` })));
    filter.wait(8 * 24 * HOUR);
    filter.send({ kind: "patrol" });
    expect(filter.state).toMatchObject({ passed_ids: [], seen_ids: [], cooldowns: [], recent_passes: [] });
  });
});
