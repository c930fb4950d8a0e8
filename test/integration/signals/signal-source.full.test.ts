import { renameSync } from "node:fs";
import { expect, test } from "vitest";
import { countDeadLetters } from "#shared/bus/dead-letters.js";
import { streamState } from "#shared/bus/stream.js";
import { loadConfig } from "#shared/config/load.js";
import { parsePlan } from "#shared/config/plan-file.js";
import { openAsk } from "#shared/domain/repo-state.js";
import { newTask } from "#shared/domain/task/new-task.js";
import { noticeConsumer, openTroubles } from "#shared/store/notices.js";
import { getRepoState, reposSettled, saveReport } from "#shared/store/repos.js";
import { sessionKey, sessionStore } from "#shared/store/sessions.js";
import { signalsSettled } from "#shared/store/signals-settled.js";
import { changeTask, createTask } from "#shared/store/tasks.js";
import { until } from "../../support/wait.js";
import { HOUR, MINUTE, signalStack } from "./signal-stack.js";

const WATCHED = 'poll = "1s"\ntest = "true"\n[signals]\npatrol = "20d"\n';
const kindsOf = (rows) => rows.map((row) => `${row.kind} ${row.outcome}`).reverse();

/** Both services. The test writes the verifier's reports, which are signal-source's input. */
async function watching(toml, now = undefined, timezone = undefined) {
  const parts = await signalStack(toml, now, timezone);
  const { stack, bus, decided } = parts;
  const services = await stack.startAll(["signal-source", "filter"]);
  const config = loadConfig(stack.configFile);

  async function answer(report) {
    const ask = await until("checks are asked for", async () => openAsk(await getRepoState(bus, "api")));
    await saveReport(bus, "api", { asked: ask.asked, ...report });
    await until("the report is announced", async () => (await getRepoState(bus, "api")).announced >= ask.asked);
  }
  function answerWith(commit, outcomes, reason = "It said so.") {
    const results = Object.entries(outcomes).map(([name, outcome]) => {
      return { name, outcome, reason, output: `${name} printed this`, duration_ms: 1 };
    });
    return answer({ outcome: "checked", branch: "main", commit, results });
  }
  async function settled() {
    await until("both services have settled", () => signalsSettled(bus, config, stack.clock.now()));
    return decided();
  }
  const noticeCount = async () => (await streamState(bus, noticeConsumer("test").stream)).messages;
  return { ...parts, source: services["signal-source"], answer, answerWith, settled, noticeCount };
}

test("red, green and red again during a storm gives two signals, each with its own streak", async () => {
  const { stack, repo, publish, answerWith, settled, decided, passed } = await watching(WATCHED);
  const watchedOf = (signals) => signals.filter((signal) => signal.check);
  for (let index = 0; index < 2000; index++) publish("check_failed", { key: `k${index}` });
  await answerWith(repo.first, { test: "fail", lint: "fail" });
  await settled();
  const green = repo.commit({ a: "1" });
  stack.clock.advance(MINUTE);
  await answerWith(green, { test: "pass", lint: "pass" });
  const red = repo.commit({ a: "2" });
  stack.clock.advance(MINUTE);
  await answerWith(red, { test: "fail", lint: "pass" });
  await decided(2000);
  await settled();
  expect(watchedOf(await passed())).toMatchObject([
    { key: "test", check: { first_red: repo.first, last_green: null }, data: { output: "test printed this" } },
    { key: "lint" },
  ]);

  stack.clock.advance(8 * MINUTE);
  await settled();
  expect(watchedOf(await passed())).toMatchObject([{ check: { commit: red, first_red: red, last_green: green } }]);
});

test("a restart asks for the checks again without repeating a failure, and a held one that is mended is dropped", async () => {
  const { stack, bus, repo, source, answerWith, settled } = await watching(WATCHED);
  await answerWith(repo.first, { test: "fail" });
  await source.restart("SIGTERM");
  expect(await reposSettled(bus, ["api"])).toBe(false);
  await answerWith(repo.first, { test: "fail" });
  for (const outcome of ["fail", "pass"]) {
    const commit = repo.commit({ a: outcome });
    stack.clock.advance(MINUTE);
    await answerWith(commit, { test: outcome });
  }
  stack.clock.advance(HOUR);
  expect(await settled()).toMatchObject([
    { outcome: "dropped", reason: expect.stringContaining("green") },
    { outcome: "passed" },
  ]);
});

test("checks that cannot run give one notice and no signal, and are retried at growing intervals", async () => {
  const { stack, bus, repo, answerWith, settled, noticeCount } = await watching(WATCHED);
  for (const pauseMs of [MINUTE, 2 * MINUTE]) {
    await answerWith(repo.first, { compile: "error", test: "error" }, "Setup failed. Install npm.");
    expect((await getRepoState(bus, "api")).retry.at_ms).toBe(stack.clock.now() + pauseMs);
    stack.clock.advance(pauseMs);
  }
  expect(await openTroubles(bus)).toMatchObject([{ repo: "api", body: "compile, test: Setup failed. Install npm." }]);
  await answerWith(repo.first, { compile: "pass", test: "error" }, "Install jest.");
  expect(await openTroubles(bus)).toMatchObject([{ body: "test: Install jest." }]);
  stack.clock.advance(4 * MINUTE);
  await answerWith(repo.first, { compile: "pass", test: "pass" });
  expect([await settled(), await openTroubles(bus), await noticeCount()]).toEqual([[], [], 1]);
});

test("a repo that goes away is logged and notified once, and is checked again when it is back", async () => {
  const { stack, bus, repo, source, answer, answerWith, noticeCount } = await watching(WATCHED);
  await answerWith(repo.first, { test: "pass" });
  renameSync(repo.url, `${repo.url}.away`);
  stack.clock.advance(MINUTE);
  await answer({ outcome: "unreachable", reason: "Cannot reach it. Check the url." });
  await source.until("the remedy is logged", () => source.stdout.includes("Check the repo's url in the config."));
  expect(await openTroubles(bus)).toMatchObject([{ title: "api cannot be reached" }]);
  renameSync(`${repo.url}.away`, repo.url);
  stack.clock.advance(MINUTE);
  await answerWith(repo.first, { test: "pass" });
  expect([await openTroubles(bus), await noticeCount()]).toEqual([[], 1]);
});

test("a failed task is a signal, unless a failure caused the task", async () => {
  const { stack, bus, repo, answerWith, settled } = await watching(WATCHED);
  await answerWith(repo.first, { test: "pass" });
  const plan = parsePlan('[[steps]]\nid = "a"\naction = { type = "shell", command = "false" }', "plan.toml");
  for (const [id, origin] of Object.entries({ first: {}, second: { signal_kind: "task_failed" } })) {
    const nowMs = stack.clock.now();
    const draft = { id, repo: "api", goal: "Try", plan, source: "person", maxAttempts: 1, origin };
    await createTask(bus, newTask(draft, nowMs));
    const { task } = await changeTask(bus, id, { type: "claim", stage: "execute", holder: "test" }, nowMs);
    await changeTask(bus, id, { type: "fail", reason: "It broke.", fence: task.fence }, nowMs);
  }
  expect(await settled()).toMatchObject([
    { kind: "task_failed", key: "second", outcome: "dropped", reason: expect.stringContaining("echo") },
    { kind: "task_failed", key: "first", outcome: "passed", summary: expect.stringContaining("It broke.") },
  ]);
});

test("each session's silence is announced once at each threshold, by two copies and across a restart", async () => {
  const { stack, bus, repo, source, answerWith, settled, passed } = await watching(WATCHED);
  await stack.start("signal-source");
  const hook = { session_id: "claude", cwd: repo.dir, hook_event_name: "UserPromptSubmit", prompt: "mend the parser" };
  expect(await stack.cli(["activity"], { input: JSON.stringify(hook) })).toEqual({ code: 0, stdout: "", stderr: "" });
  bus.nats.publish("nightkeep.activity", "no session here");
  bus.nats.publish("nightkeep.activity", '{"session":"editor"}');
  await until("the activity is recorded", () => sessionStore(bus).get(sessionKey({ repo: "api", session: "editor" })));
  await answerWith(repo.first, { test: "pass" });
  const heard = async (pauseMs) => {
    stack.clock.advance(pauseMs);
    await settled();
    return (await passed()).map(({ kind, session, summary }) => `${kind} ${session} ${summary}`.trim()).sort();
  };

  expect(await heard(9 * MINUTE)).toEqual([]);
  expect(await heard(MINUTE)).toEqual(["session_completed claude mend the parser", "session_completed editor"]);
  await stack.json("activity", "--session", "editor", "back");
  await settled();
  await source.restart();
  await answerWith(repo.first, { test: "pass" });
  expect(await heard(50 * MINUTE)).toEqual(["session_completed editor back", "session_idle claude mend the parser"]);
  expect(await heard(24 * HOUR)).toEqual(["session_idle editor back"]);
  expect([(await settled()).length, await countDeadLetters(bus)]).toEqual([5, 1]);
});

test("a hook that fails does not exit with the code that would block the agent's prompt", async () => {
  const { stack } = await signalStack();
  const result = await stack.cli(["activity", "--repo", "nowhere"], { input: '{"session_id":"s"}' });
  expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("nowhere") });
});

test("the morning comes once after a minute's downtime, and three days of it give one catch-up", async () => {
  const toml = '[signals]\nwork_hours = { start = "09:00", end = "18:00" }';
  const { stack, source, decided } = await watching(toml, "2026-06-01T00:59:30Z", "Asia/Shanghai");
  await source.kill();
  stack.clock.advance(MINUTE);
  const copies = await Promise.all([stack.start("signal-source"), stack.start("signal-source")]);
  expect(kindsOf(await decided())).toEqual(["morning_greeting passed"]);

  await Promise.all(copies.map((copy) => copy.kill()));
  stack.clock.advance(72 * HOUR);
  await stack.start("signal-source");
  expect(kindsOf(await decided()).slice(1)).toEqual(["morning_greeting passed", "patrol passed"]);

  stack.clock.advance(9 * HOUR);
  expect(kindsOf(await decided(5)).slice(3)).toEqual(["daily_summary passed", "patrol passed"]);
});
