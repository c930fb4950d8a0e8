import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { CheckSlots } from "#services/verifier/check-slots.js";
import { deferred } from "#shared/base/deferred.js";

beforeEach(() => vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout"] }));
afterEach(() => vi.useRealTimers());

it("gives out no more slots than it has, however often one is released", () => {
  const slots = new CheckSlots(2);
  const first = slots.take("tasks", "a");
  expect(slots.take("tasks", "a")).toBeDefined();
  expect(slots.take("tasks", "a")).toBeUndefined();
  first.release();
  first.release();
  expect(slots.take("tasks", "a")).toBeDefined();
  expect(slots.take("tasks", "a")).toBeUndefined();
});

it("keeps the last slot for the side that was turned away, but not for ever", () => {
  const slots = new CheckSlots(1);
  const head = slots.take("heads", "a");
  slots.take("tasks", "a");
  head.release();
  expect(slots.take("heads", "a")).toBeUndefined();
  slots.take("tasks", "a").release();
  expect(slots.take("tasks", "a")).toBeUndefined();
  vi.advanceTimersByTime(2000);
  expect(slots.take("tasks", "a")).toBeDefined();
});

it("lends out the slot of a slow remote, whose work then goes on before any new work", async () => {
  const slots = new CheckSlots(1);
  const answer = deferred();
  const resumed = vi.fn();
  slots.take("tasks", "slow");
  void slots
    .asideFor("slow")(() => answer.promise)
    .then(resumed);
  expect(slots.take("tasks", "quick")).toBeUndefined();
  await vi.advanceTimersByTimeAsync(1000);
  const lent = slots.take("tasks", "quick");
  answer.resolve("head");
  await vi.advanceTimersByTimeAsync(5000);
  expect([slots.waitsFor("slow"), resumed.mock.calls]).toEqual([true, []]);
  lent.release();
  expect(slots.take("tasks", "quick")).toBeUndefined();
  await vi.advanceTimersByTimeAsync(0);
  expect([slots.waitsFor("slow"), resumed.mock.calls]).toEqual([false, [["head"]]]);
  expect(slots.take("tasks", "quick")).toBeUndefined();
});
