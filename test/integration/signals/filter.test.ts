import { expect, test } from "vitest";
import { decide } from "#services/filter/decide.js";
import { streamState } from "#shared/bus/stream.js";
import { INITIAL_FILTER_STATE } from "#shared/domain/filter.js";
import { blankSignal } from "#shared/domain/signal-body.js";
import {
  consumePassed,
  explainDecision,
  FILTER_STATE_KEY,
  filterStore,
  INBOXES,
  passedBacklog,
} from "#shared/store/signals.js";
import { until } from "../../support/wait.js";
import { HOUR, signalStack, total } from "./signal-stack.js";

const QUIET = '[filter]\nquiet_hours = { start = "23:00", end = "08:00" }';

test("bare publishes wait for the filter, bad ones block nothing, and the planner's answer is shown", async () => {
  const { stack, bus, publish, decided } = await signalStack();
  await (await stack.start("filter")).stop();
  publish("check_failed", '{"repo":');
  publish("check_failed", { repo: "nowhere" });
  publish("check_failed", "x".repeat(70_000));
  const ack = await bus.nats.request("nightkeep.signal.CHECK_FAILED", '{"key":"e2e"}', { timeout: 60_000 });
  expect(ack.json()).toMatchObject({ seq: 4 });

  const filter = await stack.start("filter");
  await decided();
  const stop = new AbortController();
  await consumePassed(bus, { signal: stop.signal, log: console }, async ({ ref, signal }) => {
    await explainDecision(bus, ref, { tasks: ["t1"], reason: `Looked into ${signal.key}.` });
    stop.abort();
  });
  expect(await stack.json("signals")).toMatchObject([
    { kind: "check_failed", repo: "api", outcome: "passed", tasks: ["t1"], reason: "Passed. Looked into e2e." },
    { outcome: "rejected", reason: expect.stringContaining("64 KiB") },
    { outcome: "rejected", reason: expect.stringContaining("nowhere") },
    { outcome: "rejected", reason: expect.stringContaining("JSON") },
  ]);
  await until("the metric counts them", async () =>
    (await (await filter.fetch("/metrics")).text()).match(/^nightkeep_signals_total\{.*outcome="rejected".*\} 3$/m),
  );
});

test("one failure sent ten times with new ids passes once, across restarts of the filter and of NATS", async () => {
  const { stack, bus, send, decided } = await signalStack();
  const filter = await stack.start("filter");
  for (let index = 0; index < 10; index++) {
    await send("check_failed", { id: `run-${index}`, key: "e2e", summary: `failed at 12:0${index}` });
    if (index === 2) await filter.restart();
    if (index === 6) await stack.nats.restart();
  }
  expect((await decided()).map((row) => row.outcome)).toEqual([...Array(9).fill("dropped"), "passed"]);
  expect(await passedBacklog(bus)).toBe(1);
});

test("a night signal is held with its whole body, through a purge of the inbox and a restart", async () => {
  const { stack, bus, send, decided, passed } = await signalStack(QUIET, "2026-06-01T02:00Z");
  const filter = await stack.start("filter");
  const summary = "é".repeat(30_000);
  await send("note", { id: "older" });
  await decided();
  await send("note", { id: "newer", summary });
  await send("patrol", { id: "patrol" });
  expect((await decided()).map((row) => row.outcome)).toEqual(["dropped", "held", "dropped"]);
  await until("the inbox is purged", async () => (await streamState(bus, INBOXES.public)).messages === 1);
  await filter.restart();

  stack.clock.advance(6 * HOUR);
  expect((await decided())[0]).toMatchObject({ id: "newer", outcome: "passed", at: "2026-06-01T08:00:00.000Z" });
  expect(await passed()).toMatchObject([{ id: "newer", summary }]);
});

test("two copies decide each signal of a storm once, though one is killed in the middle", async () => {
  const { stack, bus, publish, decided } = await signalStack();
  const [first] = await Promise.all([stack.start("filter"), stack.start("filter")]);
  for (let index = 0; index < 10_000; index++) {
    publish("check_failed", { id: `s${index}`, key: `k${index % 100}` });
    if (index % 1000 === 999) await bus.nats.flush();
    if (index === 4999) await first.kill();
  }
  const rows = await decided(10_000);
  expect([total(rows, "passed"), total(rows, "held"), total(rows, "dropped")]).toEqual([20, 80, 9900]);
  expect(rows).toHaveLength(200);
  expect(await passedBacklog(bus)).toBe(20);
});

test("the signal command sends what it is given, and refuses what the filter would reject", async () => {
  const { stack, decided } = await signalStack();
  const sent = await stack.json("signal", "Deploy_Done", "--key", "eu", "it is live");
  expect(await stack.cli(["signal", "deploy_done", "--repo", "nowhere"])).toMatchObject({ code: 2 });
  expect(await stack.cli(["signal", "two words"])).toMatchObject({ code: 2 });
  await stack.start("filter");
  expect(await decided()).toMatchObject([{ id: sent.id, kind: "deploy_done", repo: "api", key: "eu" }]);
  expect((await stack.cli(["signals"])).stdout).toMatch(/deploy_done +api +eu +passed/);
});

test("a batch that was stored by a copy that then died is published once, however often that happens", async () => {
  const { stack, bus, send, decided, passed } = await signalStack();
  await send("note", { id: "only" });
  const arrivals = [{ lane: "public", sequence: 1, reading: { ok: true, signal: blankSignal("note", "only") } }];
  const rules = { timezone: "UTC", maxHourly: 20, cooldownsMs: {} };
  const { state } = decide(rules, INITIAL_FILTER_STATE, { arrivals, nowMs: stack.clock.now(), isGreen: () => false });
  for (const expected of [["only"], []]) {
    await filterStore(bus).put(FILTER_STATE_KEY, state);
    const filter = await stack.start("filter");
    expect(await decided()).toMatchObject([{ id: "only", outcome: "passed", count: 1 }]);
    expect((await passed()).map((signal) => signal.id)).toEqual(expected);
    await filter.kill();
  }
});

test("a backlog of the largest bodies is read in several batches, and none is skipped", async () => {
  const { stack, send, decided } = await signalStack();
  const summary = "x".repeat(65_000);
  await Promise.all(Array.from({ length: 150 }, (_, index) => send("note", { id: `n${index}`, summary })));
  await stack.start("filter");
  const rows = await decided();
  expect([total(rows, "passed"), total(rows, "held"), total(rows, "dropped")]).toEqual([20, 1, 129]);
});
