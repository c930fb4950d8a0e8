import { expect, test } from "vitest";
import { setPaused } from "../../../shared/store/control.js";
import { refuse } from "../../support/model.js";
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
