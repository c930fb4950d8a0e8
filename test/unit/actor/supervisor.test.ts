import { setImmediate as settle } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { supervise } from "#shared/actor/supervisor.js";
import { deferred } from "#shared/base/deferred.js";

const CRASH = { reason: "crashed", error: new Error("boom") };
const NORMAL = { reason: "normal" };

/** Children that the test moves by hand. `slow` ones neither start nor stop until told. */
function family(children, options = {}) {
  const events = [];
  const lives = {};
  const specs = children.map(({ slow, ...spec }) => ({
    shutdownMs: 60_000,
    ...spec,
    start() {
      const [started, exited] = [deferred(), deferred()];
      events.push(`start ${spec.name}`);
      lives[spec.name] = { ready: started.resolve, exit: exited.resolve };
      if (!slow) started.resolve();
      return {
        started: started.promise,
        exited: exited.promise,
        askToStop() {
          events.push(`ask ${spec.name}`);
          if (!slow) exited.resolve(NORMAL);
        },
        kill() {
          events.push(`kill ${spec.name}`);
          exited.resolve({ reason: "killed" });
        },
      };
    },
  }));
  const supervisor = supervise(specs, { maxRestarts: 2, periodMs: 60_000, ...options });
  const tell = async (name, what, exit = undefined) => {
    await settle();
    lives[name][what](exit);
    await settle();
  };
  return { supervisor, events, ready: (name) => tell(name, "ready"), exit: (name, exit) => tell(name, "exit", exit) };
}

function useFakeTime() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
}

test("children start in order, each only when the one before is ready", async () => {
  const { supervisor, events, ready } = family([{ name: "a", slow: true }, { name: "b" }]);
  await settle();
  expect([events, supervisor.isReady()]).toEqual([["start a"], false]);
  await ready("a");
  expect([events, supervisor.isReady(), await supervisor.started]).toEqual([["start a", "start b"], true, true]);
});

test("children stop in reverse, each only when the one after has gone", async () => {
  const { supervisor, events, ready, exit } = family([{ name: "a" }, { name: "b", slow: true }]);
  await ready("b");
  const stopped = supervisor.stop();
  await settle();
  expect(events.slice(2)).toEqual(["ask b"]);
  await exit("b", CRASH);
  expect([await stopped, events.slice(2)]).toEqual([{ reason: "stopped" }, ["ask b", "ask a"]]);
});

test.for([
  ["permanent", NORMAL, true],
  ["permanent", CRASH, true],
  ["transient", NORMAL, false],
  ["transient", CRASH, true],
  ["transient", { reason: "unresponsive" }, true],
  ["temporary", NORMAL, false],
  ["temporary", CRASH, false],
])("a %s child that ends with %o: restarted is %s", async ([restart, how, isRestarted]) => {
  const { supervisor, events, exit } = family([{ name: "a", restart }]);
  await exit("a", how);
  expect(events).toEqual(isRestarted ? ["start a", "start a"] : ["start a"]);
  expect(supervisor.isReady()).toBe(true);
});

test("one_for_one: a crash leaves the siblings alone", async () => {
  const { events, exit } = family([{ name: "a" }, { name: "b" }, { name: "c" }]);
  await exit("b", CRASH);
  expect(events.slice(3)).toEqual(["start b"]);
});

test("too many restarts in a period, over all children, end the supervisor and its other children", async () => {
  const { supervisor, events, exit } = family([{ name: "a" }, { name: "b" }, { name: "c" }]);
  for (const name of ["a", "b", "b"]) await exit(name, CRASH);
  expect(await supervisor.ended).toEqual({ reason: "too_many_restarts", child: "b", exit: CRASH });
  expect(events.slice(3)).toEqual(["start a", "start b", "ask c", "ask a"]);
});

test("restarts older than the period are forgotten", async () => {
  useFakeTime();
  const { supervisor, exit } = family([{ name: "a" }]);
  for (let crashes = 0; crashes < 6; crashes += 1) {
    await exit("a", CRASH);
    vi.advanceTimersByTime(31_000);
  }
  expect(supervisor.isReady()).toBe(true);
});

test("an interruption is restarted for free, even during the first start", async () => {
  const { supervisor, ready, exit } = family([{ name: "a", slow: true }]);
  for (let outages = 0; outages < 10; outages += 1) await exit("a", { ...CRASH, reason: "interrupted" });
  await ready("a");
  expect(await supervisor.started).toBe(true);
});

test("a child that fails its first start stops those before it, and those after it never start", async () => {
  const { supervisor, events, exit } = family([{ name: "a" }, { name: "b", slow: true }, { name: "c" }]);
  await exit("b", CRASH);
  expect([await supervisor.started, (await supervisor.ended).reason]).toEqual([false, "start_failed"]);
  expect(events).toEqual(["start a", "start b", "ask a"]);
});

test("a failed restart counts as one more restart, and the supervisor is not ready meanwhile", async () => {
  const { supervisor, ready, exit } = family([{ name: "a", slow: true }]);
  await ready("a");
  await exit("a", CRASH);
  expect(supervisor.isReady()).toBe(false);
  await exit("a", CRASH);
  await exit("a", CRASH);
  expect((await supervisor.ended).reason).toBe("too_many_restarts");
});

test("shutdown is ask, wait, kill, even for a child that is still starting", async () => {
  useFakeTime();
  const { supervisor, events } = family([{ name: "a", slow: true, shutdownMs: 5000 }, { name: "b" }]);
  const stopped = supervisor.stop();
  vi.advanceTimersByTime(4999);
  expect(events).toEqual(["start a", "ask a"]);
  vi.advanceTimersByTime(1);
  await stopped;
  expect([events, await supervisor.started]).toEqual([["start a", "ask a", "kill a"], false]);
});
