import { expect, it, onTestFinished, vi } from "vitest";
import { deferred } from "#shared/base/deferred.js";
import { SetupTurns } from "#shared/sandbox/setup-turns.js";

it("starts a setup when the last has ended or drags on, and never more than four", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const turns = new SetupTurns();
  const ends = [];
  const cancel = new AbortController();
  function setUp() {
    ends.push(deferred());
    return ends.at(-1).promise;
  }
  const runs = Promise.allSettled(Array.from({ length: 7 }, () => turns.run(setUp, cancel.signal)));
  const startedAfter = (ms) => vi.advanceTimersByTimeAsync(ms).then(() => ends.length);

  expect(await startedAfter(9000)).toBe(1);
  ends[0].resolve();
  expect(await startedAfter(0)).toBe(2);
  expect(await startedAfter(10_000)).toBe(3);
  expect(await startedAfter(600_000)).toBe(5);
  cancel.abort();
  for (const end of ends) end.resolve();
  expect((await runs).filter(({ status }) => status === "rejected")).toHaveLength(2);
});
