import { execFileSync } from "node:child_process";
import { readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { z } from "zod";
import { cancelTask } from "#shared/app/actions.js";
import { readLedger } from "#shared/budget/ledger.js";
import { heldLeases } from "#shared/bus/lease.js";
import { RecordStore } from "#shared/bus/records.js";
import { openTroubles } from "#shared/store/notices.js";
import { createTask } from "#shared/store/tasks.js";
import { bash, held, inOrder, refuse, say } from "../../support/model.js";
import { aTask } from "../../support/tasks.js";
import { until } from "../../support/wait.js";
import { after, openWorkshop, RESEARCH, shell, statesOf, step, workspacesOf } from "./workshop.js";

const NOW = "2027-03-01T10:00:00Z";
const HOUR_MS = 3_600_000;

test("after kill -9 another executor resumes without paying for a turn twice, and a destructive step asks again", async () => {
  const shop = await openWorkshop(["executor", "verifier", "planner"]);
  const gate = shop.gate("killed");
  shop.model.play([
    bash("echo second >> notes.txt"),
    bash(`echo third >> notes.txt; ${gate.wait}`),
    say("Added two lines."),
  ]);
  const coding = await shop.submit("Add lines");
  const wiping = await shop.run("Wipe", {
    steps: [shell("wipe", `ls; touch half; echo began; ${gate.wait}; rm half`, { tier: "destructive" })],
  });
  await shop.answer(wiping.id, true);
  await shop.printed(wiping, "began");
  await until("the second turn has written", () => {
    const found = execFileSync("find", [shop.executor.data, "-name", "notes.txt", "-exec", "cat", "{}", "+"]);
    return found.includes("third");
  });

  await shop.executor.kill();
  gate.open();
  await shop.stack.start("executor");
  const offered = await shop.ended(coding);
  expect(offered).toMatchObject({ state: "offered", attempts: 1, usage: { tool_calls: 3, ...shop.model.reported() } });
  expect(shop.model.requests.map(({ position }) => position)).toEqual([0, 1, 2]);
  expect(shop.repo.remote("show", `${offered.branch}:notes.txt`)).toBe("first\nsecond\nthird");
  expect((await readLedger(shop.bus)).reservations).toEqual({});

  const asking = await shop.rested(wiping);
  expect(asking.approvals.map(({ state }) => state)).toEqual(["used", "pending"]);
  await shop.answer(asking.approvals[1].id, true);
  expect(await shop.ended(wiping)).toMatchObject({ state: "done", attempts: 1, summary: "notes.txt\nbegan" });

  expect(workspacesOf(shop.executor)).toHaveLength(2);
  expect(workspacesOf(await shop.executor.restart())).toEqual([]);
});

test("an approval holds no worker for eight hours and across a restart, and still works; after a day it is denied", async () => {
  const shop = await openWorkshop(["executor", "planner"], { now: NOW });
  shop.model.play([say("It is gone.")]);
  const plan = {
    steps: [
      shell("wipe", "true", { tier: "destructive" }),
      step("ask", { type: "research", query: "What is left?" }, after("wipe")),
    ],
  };
  const [answered, forgotten] = [await shop.run("Answered", plan), await shop.run("Forgotten", plan)];
  shop.stack.clock.advance(8 * HOUR_MS);
  await Promise.all([shop.executor.restart(), shop.planner.restart("SIGTERM")]);
  await shop.run("Meanwhile", { steps: [shell("a", "true")] });
  expect(await shop.read(answered)).toEqual(answered);
  await until(
    "no task or slot is held",
    async () => !(await heldLeases(shop.bus)).some((name) => /^(task|slot)\//.test(name)),
  );
  expect((await readLedger(shop.bus)).reservations).toEqual({});
  expect(shop.model.requests).toEqual([]);

  await shop.answer(answered.id, true);
  expect(await shop.ended(answered)).toMatchObject({ state: "done", attempts: 1, summary: "It is gone." });
  shop.stack.clock.advance(16 * HOUR_MS);
  expect(await shop.ended(forgotten)).toMatchObject({
    state: "failed",
    reason: expect.stringContaining("approval_timeout"),
  });
  expect(shop.model.requests).toHaveLength(1);
});

test("a 429 parks every executor's agents until Retry-After, and they resume with their changes and counters", async () => {
  const shop = await openWorkshop(["executor", "verifier", "planner"], { now: NOW });
  const { model } = shop;
  const gate = shop.gate("limited");
  const limited = [bash("echo second >> notes.txt"), inOrder(refuse(429, { retryAfter: 3600 }), say("Added."))];
  model.play(({ prompt }) => (prompt.includes("Add a line") ? limited : [bash(gate.wait), say("A report.")]));

  const midway = await shop.submit("Look around", RESEARCH);
  await shop.when(midway, "is in a tool call", ({ usage }) => usage.tool_calls === 1);
  await shop.stack.start("executor");
  const refused = await shop.run("Add a line");
  gate.open();
  const late = await shop.run("Look later", RESEARCH);
  for (const task of [refused, await shop.rested(midway), late]) {
    expect(task).toMatchObject({ waiting_for: "provider", wake_at: "2027-03-01T11:00:00.000Z" });
  }
  expect(model.requests).toHaveLength(3);

  shop.stack.clock.advance(HOUR_MS);
  const offered = await shop.ended(refused);
  expect(offered).toMatchObject({ state: "offered", attempts: 1, usage: { tool_calls: 1, output_tokens: 40 } });
  expect(shop.repo.remote("show", `${offered.branch}:notes.txt`)).toBe("first\nsecond");
  for (const task of [midway, late]) {
    expect(await shop.ended(task)).toMatchObject({ state: "done", attempts: 1, usage: { tool_calls: 1 } });
  }
});

test("an outage of the provider or the remote is waited out, and a request that can never succeed fails", async () => {
  const shop = await openWorkshop(["executor", "planner"], { now: NOW, provider: { stall_timeout: "2s" } });
  const { model, bus, stack, repo } = shop;
  const troubles = async () => (await openTroubles(bus)).map(({ title }) => title);

  model.play([refuse(503)]);
  const task = await shop.submit("Outlast it", RESEARCH);
  for (const [index, pauseMs] of [1000, 2000, 4000, 8000, 16_000].entries()) {
    const parked = await shop.when(task, "is parked again", ({ setbacks }) => setbacks === index + 1);
    expect(Date.parse(parked.wake_at) - stack.clock.now()).toBe(pauseMs);
    if (index === 4) model.play([{ ...say("Never heard"), stall: true }]);
    expect(await troubles()).toEqual(index === 4 ? ["Provider main is unavailable"] : []);
    stack.clock.advance(pauseMs);
  }
  const stalled = await shop.when(task, "has stalled", ({ setbacks }) => setbacks === 6);
  expect(stalled.usage.input_tokens).toBeGreaterThan(0);
  model.play([say("A report.")]);
  await until("it ends", async () => {
    stack.clock.advance(60_000);
    return (await shop.read(task)).state === "done";
  });
  expect((await shop.read(task)).attempts).toBe(1);
  expect(await troubles()).toEqual([]);

  model.play([refuse(400, { message: "The context is too long" })]);
  expect(await shop.run("Ask too much", RESEARCH)).toMatchObject({
    state: "failed",
    reason: expect.stringContaining("The context is too long"),
  });

  renameSync(repo.url, `${repo.url}.away`);
  const stranded = await shop.submit("Wait for the remote", { steps: [shell("a", "true")] });
  expect(await shop.when(stranded, "is postponed", ({ wake_at }) => wake_at)).toMatchObject({
    state: "queued",
    attempts: 0,
  });
  renameSync(`${repo.url}.away`, repo.url);
  stack.clock.advance(1000);
  expect((await shop.ended(stranded)).state).toBe("done");
});

test("max_concurrent_agents holds across two executors, commands pass the waiting agents, and a stop hands work on", async () => {
  const shop = await openWorkshop(["executor"]);
  const reply = held(say("A report."));
  let open = 0;
  let most = 0;
  shop.model.play(async () => {
    most = Math.max(most, ++open);
    return reply().finally(() => open--);
  });
  const question = step("ask", { type: "research", query: "Why?" });
  const tasks = [await shop.submit("First", RESEARCH)];
  await until("one agent asks", () => open === 1);
  const second = await shop.stack.start("executor");
  for (const n of [2, 3, 4]) tasks.push(await shop.submit(`Question ${n}`, RESEARCH));
  await until("two agents ask", () => open === 2);
  const mixed = await shop.submit("Mixed", { steps: [shell("first", "true"), { ...question, ...after("first") }] });
  await shop.when(mixed, "has run its command", (now) => statesOf(now).first === "done");
  expect((await shop.run("Command", { steps: [shell("a", "true")] })).state).toBe("done");
  expect(statesOf(await shop.read(mixed)).ask).toBe("pending");
  expect(shop.model.requests).toHaveLength(2);
  reply.release();
  for (const task of [...tasks, mixed]) expect((await shop.ended(task)).state).toBe("done");
  expect(most).toBe(2);

  await second.stop();
  const gate = shop.gate("stopped");
  const moving = await shop.submit("Move", { steps: [shell("a", `echo began; ${gate.wait}`)] });
  await shop.printed(moving, "began");
  expect(await shop.executor.stop()).toBe(0);
  expect(await shop.read(moving)).toMatchObject({ state: "queued", holder: null, crashes: 0 });
  expect(workspacesOf(shop.executor)).toEqual([]);
  gate.open();
  await second.restart();
  expect(await shop.ended(moving)).toMatchObject({ state: "done", attempts: 1 });
});

test("an agent that runs out of time has its change verified", async () => {
  const shop = await openWorkshop(["executor", "verifier"], { limits: { step_timeout: "6s" } });
  shop.model.play([bash("echo second >> notes.txt"), held(say("Too late."))]);
  const task = await shop.run("Add a line");
  expect(task).toMatchObject({ state: "offered", steps: [{ reason: "The agent reached its time limit of 6 s." }] });
});

test("a cap that leaves a later research step no report does not cost the attempt its change", async () => {
  const shop = await openWorkshop(["executor", "verifier"]);
  shop.model.play([{ ...bash("echo second >> notes.txt"), usage: { input: 100, output: 500 } }]);
  const steps = [
    { id: "edit", action: { type: "implement", spec: "Add a line" } },
    { id: "look", action: { type: "research", query: "Is it right?" }, depends_on: ["edit"] },
  ];
  const task = await shop.run("Add a line", { agent: {}, success: {}, budget: { output_tokens: 500 }, steps });
  expect(task).toMatchObject({ state: "offered", attempts: 1 });
  expect(shop.model.requests).toHaveLength(1);
});

test("what the config of the executor forbids does not run, nor a destructive step on spare quota", async () => {
  const shop = await openWorkshop([]);
  shop.stack.writeConfig(stringify({ ...shop.settings, sandbox: { allow: ["git"], forbid: ["curl"] } }));
  await shop.stack.start("executor");
  const task = await shop.run("Submitted under a laxer config", {
    steps: [
      shell("fetch", "echo | curl --version", { tier: "external" }),
      step("list", { type: "execute", command: "node --version" }),
    ],
  });
  expect(task.steps.map(({ reason }) => reason)).toEqual([
    expect.stringContaining('"curl" is on sandbox.forbid'),
    expect.stringContaining('"node" is not on sandbox.allow'),
  ]);
  expect(task.approvals).toEqual([]);

  const plan = { steps: [shell("wipe", "true", { tier: "destructive" })] };
  const { task: spare } = await createTask(shop.bus, aTask({ plan, source: "skill", origin: { spare_window: NOW } }));
  expect(await shop.rested(spare)).toMatchObject({ state: "failed", reason: expect.stringContaining("spare quota") });
});

test("fifty tasks with mixed endings install once, and only those that wait keep their build output", async () => {
  const setup = "mkdir -p deps; cat /proc/sys/kernel/random/uuid > deps/installed";
  const shop = await openWorkshop(["executor"], { repo: { setup }, limits: { max_concurrent_agents: 3 } });
  const { data } = shop.executor;
  const kibibytes = () => Number.parseInt(execFileSync("du", ["-sk", "--exclude=task-*", data]).toString(), 10);
  const untilRemoved = () =>
    until(
      "no worktree is left",
      () => [...workspacesOf(shop.executor), ...readdirSync(join(data, "executor/0/trash"))].length === 0,
    );
  const build = shell(
    "build",
    "cat deps/installed; echo spoilt > deps/installed; mkdir build; head -c 2M /dev/urandom | tee build/out > ~/cache",
  );
  const installed = await shop.output(await shop.run("Warm up", { steps: [build] }), "build");
  await untilRemoved();
  const before = kibibytes();

  const endings = {
    done: shell("end", "true", after("build")),
    failed: shell("end", "chmod 000 build; false", after("build")),
    waiting: shell("end", "true", { tier: "destructive", ...after("build") }),
    verifying: shell("end", "echo more >> notes.txt", after("build")),
    cancelled: shell("end", "sleep 600", after("build")),
  };
  async function endAs(kind) {
    const task = await shop.submit(kind, { steps: [build, endings[kind]] });
    if (kind === "cancelled") {
      await shop.when(task, "sleeps", (now) => statesOf(now).end === "running");
      await cancelTask(shop.bus, task.id, "the test", Date.now());
    }
    const last = await shop.when(task, `is ${kind}`, ({ state }) => state === kind);
    expect(await shop.output(last, "build")).toBe(installed);
  }
  for (let round = 0; round < 10; round++) await Promise.all(Object.keys(endings).map(endAs));
  await untilRemoved();
  expect(kibibytes() - before).toBeLessThan(1024);
  expect(readdirSync(join(data, "cache/sandbox")).filter((name) => /^task-[^.]+$/.test(name))).toHaveLength(10);
}, 600_000);

test("a failing setup fails the task with its output, before any model request", async () => {
  const shop = await openWorkshop(["executor"], { repo: { setup: "echo no such package; exit 1" } });
  expect(await shop.run("Look", RESEARCH)).toMatchObject({
    state: "failed",
    reason: expect.stringContaining("no such package"),
  });
  expect((await shop.run("Think", { steps: [step("a", { type: "plan", output: "No files needed" })] })).state).toBe(
    "done",
  );
  expect(shop.model.requests).toEqual([]);
  expect((await readLedger(shop.bus)).reservations).toEqual({});
});

test("an agent whose slot is taken from it stops, and goes on when it has one again", async () => {
  const shop = await openWorkshop(["executor"], { limits: { max_concurrent_agents: 1 } });
  const gate = shop.gate("slot");
  shop.model.play([bash(gate.wait), say("A report.")]);
  const task = await shop.submit("Look", RESEARCH);
  await shop.when(task, "is in a tool call", ({ usage }) => usage.tool_calls === 1);

  const leases = new RecordStore(shop.bus, { name: "leases", schema: z.unknown() });
  await leases.put("slot/0", { v: 1, holder: "another executor" });
  await shop.when(task, "was handed back", ({ history }) => history.some(({ kind }) => kind === "queued"));
  gate.open();
  await leases.delete("slot/0");
  expect(await shop.ended(task)).toMatchObject({ state: "done", attempts: 1, crashes: 0 });
  expect(shop.model.requests).toHaveLength(2);
});

test("the verifier decides whether a fix command worked, and one that did not leaves the diagnosis", async () => {
  const shop = await openWorkshop(["executor", "verifier"], { providers: [], repo: { test: "grep mended notes.txt" } });
  async function fixWith(id, command) {
    const fix = { check: "test", first_red: shop.repo.first, last_green: null, command };
    const draft = { id, source: "rule", fix, plan: { success: { tests: ["test"] } } };
    return shop.ended((await createTask(shop.bus, aTask(draft))).task);
  }
  expect(await fixWith("a1", "echo mended > notes.txt; exit 1")).toMatchObject({ state: "offered", attempts: 1 });
  const failed = await fixWith("b2", "echo nothing to do");
  expect(failed.state).toBe("failed");
  expect(failed.reason).toMatch(/^The check test is red on main.*no provider is configured/);
  expect(failed.summary).toMatch(/^The check test is red on main/);
});
