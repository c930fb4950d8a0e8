import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Problem } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

/** The times at which the job began, within `ms`. */
async function runsWithin(ms, options, job) {
  const stop = new AbortController();
  const times = [];
  const done = repeat({ signal: stop.signal, ...options }, () => job(times.push(Date.now())));
  await vi.advanceTimersByTimeAsync(ms);
  stop.abort();
  await done;
  expect(vi.getTimerCount()).toBe(0);
  return times;
}

test("a job runs at the earlier of its delay and its time on the calendar, until it says stop", async () => {
  const nexts = [{ afterMs: 100, atMs: 50 }, { afterMs: 100, atMs: 500 }, "stop"];
  expect(await runsWithin(1000, { first: { afterMs: 10 } }, (run) => nexts[run - 1])).toEqual([10, 50, 150]);
});

test("a job with nothing to wait for runs once an hour", async () => {
  expect(await runsWithin(7_000_000, {}, () => ({}))).toEqual([0, 3_600_000]);
});

test("wake-ups during a run cause one more run, after it", async () => {
  const wakeup = new Wakeup();
  for (const atMs of [10, 20, 30]) setTimeout(wakeup.wake, atMs);
  expect(await runsWithin(1000, { wakeup }, () => pause(100).then(() => ({})))).toEqual([0, 100]);
});

test("a Problem is logged and waited out only where that is asked for, and any other error ends the loop", async () => {
  const { signal } = new AbortController();
  const [log, wakeup] = [{ error: vi.fn() }, new Wakeup()];
  const full = () => Promise.reject(new Problem("The disk is full."));
  setTimeout(wakeup.wake, 10);
  expect(await runsWithin(150, { log, wakeup, afterProblemMs: 100 }, full)).toEqual([0, 100]);
  expect(log.error).toHaveBeenCalledWith("The disk is full.");
  await expect(repeat({ signal }, full)).rejects.toThrow("full");
  await expect(repeat({ signal, afterProblemMs: 1 }, () => Promise.reject(new Error("bug")))).rejects.toThrow("bug");
});
