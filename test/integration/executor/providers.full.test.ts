import { expect, test } from "vitest";
import { resumeWork } from "#shared/app/actions.js";
import { readLedger } from "#shared/budget/ledger.js";
import { openTroubles } from "#shared/store/notices.js";
import { held, refuse, say } from "../../support/model.js";
import { until } from "../../support/wait.js";
import { noticesOf, openWorkshop, RESEARCH } from "./workshop.js";

test("a refused key pauses its provider, with one notice and no more requests, until resume or a new key", async () => {
  const shop = await openWorkshop(["executor", "planner"], {
    env: { MODEL_KEY: "expired-key" },
    provider: { api_key_env: "MODEL_KEY" },
  });
  const { model, bus } = shop;
  model.play(({ headers }) => (headers.authorization === "Bearer expired-key" ? refuse(401) : say("A report.")));

  const tasks = [await shop.run("First", RESEARCH), await shop.run("Second", RESEARCH)];
  const restarted = await shop.executor.restart("SIGTERM");
  tasks.push(await shop.run("Third", RESEARCH));
  for (const task of tasks) expect(task).toMatchObject({ state: "waiting", waiting_for: "provider" });
  expect(model.requests).toHaveLength(1);
  expect((await noticesOf(bus)).map(({ title }) => title)).toEqual(["Provider main is paused"]);

  await resumeWork(bus, "the test", Date.now());
  await until("it is paused again", async () => (await noticesOf(bus)).length === 2);

  await restarted.stop();
  await shop.stack.start("executor", { env: { MODEL_KEY: "renewed-key" } });
  for (const task of tasks) expect(await shop.ended(task)).toMatchObject({ state: "done", attempts: 1 });
});

test("five tasks on two executors spend no more than a day that covers one, and the rest wait for the next", async () => {
  const research = { input_tokens: 9000, output_tokens: 1000 };
  const shop = await openWorkshop(["executor", "planner"], {
    now: "2027-03-01T10:00:00Z",
    limits: { max_concurrent_agents: 5, daily_tokens: 12_000, research, implementation: research },
  });
  await shop.stack.start("executor");
  const reply = held({ ...say("A report."), usage: { input: 2500, output: 500 } });
  shop.model.play([reply]);

  const tasks = await Promise.all([1, 2, 3, 4, 5].map((n) => shop.submit(`Question ${n}`, RESEARCH)));
  const count = async (holds) => (await Promise.all(tasks.map(shop.read))).filter(holds).length;
  const waits = ({ waiting_for, attempts }) => waiting_for === "budget" && attempts === 0;
  await until("four wait", async () => (await count(waits)) === 4);
  reply.release();
  await until("one is done", async () => (await count(({ state }) => state === "done")) === 1);
  expect(await count(waits)).toBe(4);
  expect(shop.model.requests).toHaveLength(1);
  expect((await readLedger(shop.bus)).accounts.daily.spent.tokens).toBe(3000);

  shop.stack.clock.set("2027-03-02T00:00:01Z");
  await until("a second is done", async () => (await count(({ state }) => state === "done")) === 2);
  expect((await readLedger(shop.bus)).history.map(({ day, input_tokens }) => [day, input_tokens])).toEqual([
    ["2027-03-01", 2500],
    ["2027-03-02", 2500],
  ]);
});

test("a quota that passes, or a limit that no request can meet, is one trouble, and the task goes on by itself", async () => {
  const shop = await openWorkshop(["executor", "planner"], { now: "2027-03-01T10:00:00Z" });
  const { model, bus, stack } = shop;
  const tooLarge = "Request too large on tokens per min (TPM): Limit 500, Requested 9000.";
  for (const refusal of [
    refuse(403, { message: "You've reached your usage limit." }),
    refuse(429, { message: tooLarge }),
  ]) {
    model.requests.length = 0;
    model.play([refusal]);
    const task = await shop.run("Look", RESEARCH);
    expect(task.waiting_for).toBe("provider");
    expect(model.requests.length).toBeLessThan(4);
    expect(await openTroubles(bus)).toMatchObject([{ body: expect.stringContaining(refusal.refusal.message) }]);

    model.play([say("A report.")]);
    stack.clock.advance(15 * 60_000);
    expect(await shop.ended(task)).toMatchObject({ state: "done", attempts: 1 });
    expect(await openTroubles(bus)).toEqual([]);
  }
});
