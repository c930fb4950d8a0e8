import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { shutDown } from "#shared/actor/child.js";
import { supervise } from "#shared/actor/supervisor.js";
import { startThreadActor } from "#shared/actor/thread-actor.js";
import { packageFile } from "#shared/base/paths.js";
import { startNode } from "../../support/process.js";
import { cleanEnv, scratch } from "../../support/scratch.js";
import { until } from "../../support/wait.js";

const built = (name) => packageFile(`test/.build/test/integration/actor/${name}.js`);

function counter(options = {}) {
  const notes = [];
  const host = { note: (text) => void notes.push(text) };
  const actor = startThreadActor({ file: built("counter.actor"), host, ...options });
  onTestFinished(() => actor.kill());
  return Object.assign(actor, { notes });
}

test("an actor keeps private state, and handles calls one at a time in order", async () => {
  const [one, other] = [counter(), counter()];
  const replies = await Promise.all([1, 2, 3].map(() => one.call("increment")));
  expect(replies.map((reply) => reply.value)).toEqual([1, 2, 3]);
  expect(await other.call("increment")).toEqual({ ok: true, value: 1 });
});

test("a call that throws costs its caller, not the actor", async () => {
  const actor = counter();
  await expect(actor.call("refuse")).rejects.toThrow("no");
  expect(await actor.call("increment")).toEqual({ ok: true, value: 1 });
});

test("a full mailbox refuses calls, and death answers those in it", async () => {
  const actor = counter({ mailboxSize: 2 });
  const waiting = [actor.call("hang"), actor.call("increment")];
  expect(await actor.call("increment")).toEqual({ ok: false, reason: "mailbox_full" });
  actor.kill();
  expect(await Promise.all(waiting)).toEqual(Array(2).fill({ ok: false, reason: "exited" }));
  expect(await actor.call("increment")).toEqual({ ok: false, reason: "exited" });
});

test("a stop gets past a busy mailbox, and cleans up in reverse", async () => {
  const actor = counter();
  await actor.started;
  void actor.call("hang");
  expect(await shutDown(actor, 120_000)).toEqual({ reason: "normal" });
  expect(actor.notes).toEqual(["cleaned up second", "cleaned up first"]);
});

test("an actor that does not stop in time is killed", async () => {
  const actor = counter();
  await actor.call("hangOnStop");
  expect(await shutDown(actor, 50)).toEqual({ reason: "killed" });
});

test("an actor may finish by itself", async () => {
  const actor = counter();
  void actor.call("finish");
  expect(await actor.exited).toEqual({ reason: "normal" });
});

test("an unhandled rejection is a crash, after the clean-up", async () => {
  const actor = counter();
  void actor.call("crash");
  expect(await actor.exited).toMatchObject({ reason: "crashed", error: { message: "boom" } });
  expect(actor.notes).toHaveLength(2);
});

test("a failure to start keeps the error's name", async () => {
  const { error } = await counter({ args: { failWith: "Problem" } }).exited;
  expect([error.name, error.message]).toEqual(["Problem", "cannot start"]);
});

test("an actor that runs out of memory crashes alone", async () => {
  const actor = counter({ resourceLimits: { maxOldGenerationSizeMb: 32 } });
  void actor.call("leak");
  expect(await actor.exited).toMatchObject({ reason: "crashed", error: { code: "ERR_WORKER_OUT_OF_MEMORY" } });
});

test("an actor that spins is killed and restarted with fresh state, while the process lives", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const lives = [];
  const exits = [];
  const start = () => lives[lives.push(counter({ pingIntervalMs: 1000, maxMissedPings: 3 })) - 1];
  const onExit = (_name, exit) => exits.push(exit.reason);
  const supervisor = supervise([{ name: "a", shutdownMs: 60_000, start }], {
    maxRestarts: 1,
    periodMs: 60_000,
    onExit,
  });
  for (let ticks = 0; ticks < 10; ticks += 1) {
    vi.advanceTimersByTime(1000);
    expect((await lives[0].call("increment")).ok).toBe(true);
  }
  const spinning = lives[0].call("spin");
  vi.advanceTimersByTime(4000);
  expect(await spinning).toEqual({ ok: false, reason: "exited" });
  await until("it is restarted", () => lives.length === 2);
  expect([exits, await lives[1].call("increment")]).toEqual([["unresponsive"], { ok: true, value: 1 }]);
  await supervisor.stop();
});

test("an actor that is slow to load is not taken for one that has stopped answering", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const loaded = new Int32Array(new SharedArrayBuffer(4));
  const actor = counter({ args: { loaded }, pingIntervalMs: 1000, maxMissedPings: 3 });
  await vi.advanceTimersByTimeAsync(30_000);
  Atomics.store(loaded, 0, 1);
  Atomics.notify(loaded, 0);
  expect(await actor.call("increment")).toEqual({ ok: true, value: 1 });
});

test("a process frozen for longer than its patience does not blame its actor when it wakes", async () => {
  const run = startNode([built("pinged.entry")], { env: cleanEnv(scratch()) });
  onTestFinished(() => run.kill());
  await run.until("the actor answers", () => run.logs().some((reply) => reply.ok));
  run.signal("SIGSTOP");
  // The freeze is the input: longer than 100 pings of 20 ms.
  await sleep(2300);
  const before = run.logs().length;
  run.signal("SIGCONT");
  await run.until("it answers again", () => run.logs().length > before + 10);
  expect(run.logs().at(-1).ok).toBe(true);
});
