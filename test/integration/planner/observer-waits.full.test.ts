import { expect, test } from "vitest";
import { answerApproval, submitTask } from "#shared/app/actions.js";
import { loadConfig } from "#shared/config/load.js";
import { planSchema } from "#shared/domain/plan.js";
import { setPaused } from "#shared/store/control.js";
import { getTask } from "#shared/store/tasks.js";
import { refuse } from "../../support/model.js";
import { until } from "../../support/wait.js";
import { create, HOUR, observing } from "./planner-stack.js";

test("a signal waits out a pause, a 429 and a restart, and a refused key stops all requests", async () => {
  const it = await observing();
  const { requests } = it.model;
  await setPaused(it.bus, true);
  const { id, reason } = await it.send("poke");
  expect(reason).toMatch(/waits for the Observer.*paused/);
  expect(requests).toEqual([]);

  it.model.play([refuse(429, { retryAfter: 3600 })]);
  await setPaused(it.bus, false);
  await it.planned();
  await it.services.planner.restart("SIGTERM");
  it.clock.advance(HOUR / 2);
  it.repo.commit({});
  expect((await it.send("patrol")).reason).toMatch(/429/);
  expect(requests).toHaveLength(1);

  it.model.play([create("Mend it")]);
  it.clock.advance(HOUR);
  await it.planned();
  expect((await it.decision(id)).tasks).toHaveLength(1);

  it.model.play([refuse(401)]);
  for (const kind of ["one", "two", "three"]) await it.send(kind);
  expect(requests).toHaveLength(3);
  expect(await it.notices()).toMatchObject([{ title: "Provider main is paused" }]);
});

test("with planner.observer = false, no signal and no scan reaches the model", async () => {
  const it = await observing({ config: { planner: { observer: false } } });
  expect((await it.send("poke")).reason).toMatch(/No rule or skill took it. The Observer is off/);
  expect(await it.stack.cli(["scan"])).toMatchObject({ code: 2, stderr: expect.stringContaining("planner.observer") });
  expect(it.model.requests).toEqual([]);
});

test("a task that failed on a denied step is not put to the model, and one that failed by itself is", async () => {
  const it = await observing();
  await it.stack.startAll(["executor", "verifier"]);
  const config = loadConfig(it.stack.configFile);
  const inState = (id, state) => until(`the task is ${state}`, async () => (await getTask(it.bus, id)).state === state);
  async function submit(tier) {
    const plan = planSchema.parse({ steps: [{ id: "go", tier, action: { type: "shell", command: "false" } }] });
    return (await submitTask(it.bus, config, { goal: `Run a step of tier ${tier}`, plan }, it.clock.now())).id;
  }

  const denied = await submit("external");
  await inState(denied, "waiting");
  await answerApproval(it.bus, denied, { granted: false, by: "the test" }, it.clock.now());
  await inState(denied, "failed");
  expect((await it.send("task_failed", { key: denied, data: { task: denied } })).reason).toMatch(/a step was denied/);
  expect(it.model.requests).toEqual([]);

  const broken = await submit("execute");
  await inState(broken, "failed");
  await it.send("task_failed", { key: broken, data: { task: broken } });
  expect(it.model.requests).toHaveLength(1);
});
