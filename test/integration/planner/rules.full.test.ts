import { expect, test } from "vitest";
import { answeredUpTo, openAsk } from "#shared/domain/repo-state.js";
import { recordOffersFollowed } from "#shared/store/followed-offers.js";
import { recall, searchMemory } from "#shared/store/memory.js";
import { getRepoState } from "#shared/store/repos.js";
import { listDecisions, sendSignal } from "#shared/store/signals.js";
import { changeTask } from "#shared/store/tasks.js";
import { until } from "../../support/wait.js";
import { FAIL, HOUR, NO_COOLDOWNS, plannerStack, settledAs } from "./planner-stack.js";

const repo = { test: "true", checks: { lint: { run: "true", fix: "make tidy" } } };

test("a failure gets one task, one more when the branch moves, and none after a decline", async () => {
  const it = await plannerStack({ repo, config: { filter: NO_COOLDOWNS } });
  await Promise.all(["filter", "planner", "planner"].map((name) => it.stack.start(name)));
  async function move(outcomes) {
    const commit = it.repo.commit({});
    await it.report(outcomes);
    return commit;
  }
  const green = await move({ test: "pass", lint: "pass" });
  const red = await move({ test: "pass", lint: "fail" });

  const racing = await Promise.all([1, 2, 3, 4].map(() => it.announce("lint")));
  const [first, ...others] = await it.tasks();
  expect(others).toEqual([]);
  expect(racing.flatMap(({ tasks }) => tasks)).toEqual([first.id]);
  expect(first).toMatchObject({
    source: "rule",
    fix: { check: "lint", first_red: red, last_green: green, command: "make tidy" },
    plan: { success: { tests: ["lint"], may_edit_tests: false } },
  });

  await it.drive(first.id, FAIL);
  it.clock.advance(48 * HOUR);
  expect((await it.announce("lint")).reason).toMatch(/is failed, and the branch has not moved since/);
  await move({ test: "pass", lint: "fail" });
  const [second] = (await it.announce("lint")).tasks;
  await it.drive(second, FAIL);
  await move({ test: "fail", lint: "fail" });
  expect((await it.announce("lint")).reason).toMatch(/2 tasks have tried to fix lint/);

  const [declined] = (await it.announce("test")).tasks;
  await it.drive(declined, ...settledAs("declined"));
  await move({ test: "fail", lint: "pass" });
  expect((await it.announce("test")).reason).toMatch(/was declined/);
  await move({ test: "fail", lint: "fail" });
  expect((await it.announce("lint")).tasks).toHaveLength(1);
  expect(await it.tasks()).toHaveLength(4);

  await until("the decline is remembered", async () => (await recall(it.bus, "api")).includes("[declined]"));
  expect(await recall(it.bus, "api", { onlySetbacks: true })).toMatch(/^(?=.*\[declined\]).*\[failed\]/s);
  expect(await recall(it.bus, "api")).toMatch(/Fix the failing lint check \[failed\] It did not work. \(the last of 2/);
  expect(await searchMemory(it.bus, "api", "what about lint?")).toMatch(
    /^- 2026-06-03: Fix the failing lint check[^\n]*$/,
  );
  expect(await searchMemory(it.bus, "api", "zebra")).toMatch(/^Nothing/);
  expect(it.model.requests).toEqual([]);
});

test("an outside failure runs the checks afresh: red ones get fixes, and otherwise it gets one research task", async () => {
  const it = await plannerStack({ repo, config: { filter: NO_COOLDOWNS } });
  await it.stack.startAll(["filter", "planner"]);
  let sent = 0;
  async function failure(body, outcomes) {
    const id = `ci-${sent++}`;
    await sendSignal(it.bus, "check_failed", { id, ...body });
    await until("fresh checks are asked for", async () => openAsk(await getRepoState(it.bus, "api"))?.fresh);
    await it.report(outcomes);
    await it.planned();
    return it.decision(id);
  }
  const green = { test: "pass", lint: "pass" };

  expect((await failure({ key: "TEST" }, { test: "pass", lint: "fail" })).reason).toMatch(/test ran again .* is green/);
  expect((await failure({ key: "e2e" }, { test: "error", lint: "pass" })).reason).toMatch(/test could not run/);
  expect((await failure({}, green)).reason).toMatch(/does not say what failed/);
  expect(await it.tasks()).toEqual([]);

  const { tasks } = await failure({ key: "e2e", summary: "Run 7: login times out" }, green);
  const [research] = await it.tasks();
  expect(research).toMatchObject({ id: tasks[0], type: "research", goal: expect.stringContaining("login times out") });
  expect(JSON.stringify(research.plan.steps)).not.toContain("login");
  const again = () => failure({ key: "e2e", summary: `Run ${sent}: Login times out` }, green);
  expect((await again()).reason).toMatch(/is already queued/);
  await it.drive(research.id, FAIL);
  it.clock.advance(23 * HOUR);
  expect((await again()).reason).toMatch(/less than 24 hours ago/);
  it.clock.advance(HOUR);
  expect((await again()).tasks).toHaveLength(1);

  expect((await failure({ key: "e2e" }, { test: "fail", lint: "fail" })).tasks).toHaveLength(2);
  expect((await it.tasks()).map(({ fix }) => fix?.check)).toEqual([undefined, undefined, "test", "lint"]);

  const reported = async (summary) => (await failure({ summary }, green)).tasks.length;
  expect([await reported("第7次登录超时"), await reported("第8次支付失败"), await reported("第9次登录超时")]).toEqual([
    1, 1, 0,
  ]);
});

test("a check that is still red on the merge of its fix gets its second task, though the merge is recorded late", async () => {
  const it = await plannerStack({ repo, config: { filter: NO_COOLDOWNS } });
  await it.stack.startAll(["filter", "planner"]);
  await it.report({ test: "fail" });
  const [first] = (await it.announce("test")).tasks;
  const events = settledAs("merged");
  await it.drive(first, ...events.slice(0, -1));

  it.repo.commit({});
  await it.report({ test: "fail" });
  const decision = it.announce("test");
  await until("the signal has passed", async () => (await listDecisions(it.bus, 10)).length === 2);
  await it.drive(first, events.at(-1));
  await recordOffersFollowed(it.bus, "api", answeredUpTo(await getRepoState(it.bus, "api")), new Map());
  expect((await decision).tasks).toHaveLength(1);
  expect((await it.tasks()).map(({ state }) => state).sort()).toEqual(["merged", "queued"]);
});

test("a branch that moves during a fix gets its second task when that fix fails, with no further signal", async () => {
  const checks = { lint: { run: "true" }, types: { run: "true" }, docs: { run: "true" } };
  const it = await plannerStack({ repo: { test: "true", checks }, config: { filter: NO_COOLDOWNS } });
  const { planner } = await it.stack.startAll(["filter", "planner"]);
  const red = { test: "fail", lint: "fail", types: "fail", docs: "fail" };
  const first = {};
  const moved = {};
  await it.report(red);
  for (const check in red) [first[check]] = (await it.announce(check)).tasks;
  const head = it.repo.commit({});
  await it.report(red);
  for (const check in red) moved[check] = await it.announce(check);
  expect(moved.test).toMatchObject({ tasks: [], reason: expect.stringMatching(/is already queued/) });
  const secondFor = async (check) =>
    (await it.tasks()).find(({ id, fix }) => fix.check === check && id !== first[check]);

  await it.drive(first.test, FAIL);
  const second = await until("the second task is created", () => secondFor("test"));
  await it.planned();
  expect((await it.decision(moved.test.id)).tasks).toEqual([second.id]);

  await planner.kill();
  await it.drive(first.lint, FAIL);
  await it.drive(first.types, { type: "baseline_taken", base: { branch: "main", commit: head }, context: [] }, FAIL);
  await changeTask(it.bus, first.docs, { type: "cancel", reason: "Not wanted." }, it.clock.now());
  await it.drive(second.id, FAIL);
  await it.stack.start("planner");
  await it.planned();
  expect((await it.tasks()).slice(4).map(({ fix }) => fix.check)).toEqual(["test", "lint"]);
});
