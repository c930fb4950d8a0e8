import { expect, test } from "vitest";
import { overdueMs } from "#services/planner/spare/sources.js";

const DAY = 86_400_000;
const daysLate = (submitted, now, lastRun) => {
  const lateMs = overdueMs(
    submitted.map((day) => day * DAY),
    lastRun && lastRun * DAY,
    now * DAY,
  );
  return lateMs && lateMs / DAY;
};

test.each([
  ["three weekly submissions, a day late", [0, 7, 14], 22, 1],
  ["any order, and a little unsteady", [15, 0, 7], 24, 1],
  ["weekdays, with a weekend between", [1, 2, 3, 4, 5, 8, 9], 11, 1],
  ["only two submissions", [0, 7], 22, undefined],
  ["not yet due", [0, 7, 14], 20, undefined],
  ["no steady interval", [0, 1, 14], 40, undefined],
  ["three at the same instant", [3, 3, 3], 4, undefined],
  ["three tries in one afternoon", [0.6, 0.61, 0.62], 1, undefined],
  ["a habit given up", [0, 7, 14], 100, undefined],
])("%s", (_name, submitted, now, late) => {
  expect(daysLate(submitted, now)).toBe(late);
});

test("a run on spare quota meets one turn, and does not keep a habit alive", () => {
  expect(daysLate([0, 7, 14], 23, 22)).toBeUndefined();
  expect(daysLate([0, 7, 14], 29, 22)).toBeGreaterThan(0);
  expect(daysLate([0, 7, 14], 92, 85)).toBeUndefined();
});
