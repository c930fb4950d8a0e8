import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { CheckSlots } from "#services/verifier/check-slots.js";

beforeEach(() => vi.useFakeTimers({ toFake: ["performance"] }));
afterEach(() => vi.useRealTimers());

it("gives out no more slots than it has, however often one is released", () => {
  const slots = new CheckSlots(2);
  const first = slots.take("tasks");
  expect(slots.take("tasks")).toBeDefined();
  expect(slots.take("tasks")).toBeUndefined();
  first.release();
  first.release();
  expect(slots.take("tasks")).toBeDefined();
  expect(slots.take("tasks")).toBeUndefined();
});

it("keeps the last slot for the side that was turned away, but not for ever", () => {
  const slots = new CheckSlots(1);
  const head = slots.take("heads");
  slots.take("tasks");
  head.release();
  expect(slots.take("heads")).toBeUndefined();
  slots.take("tasks").release();
  expect(slots.take("tasks")).toBeUndefined();
  vi.advanceTimersByTime(2000);
  expect(slots.take("tasks")).toBeDefined();
});
