import { stringify } from "smol-toml";
import { expect, test, vi } from "vitest";
import { loadConfig } from "#shared/config/load.js";
import { planSchema } from "#shared/domain/plan.js";
import { newTask } from "#shared/domain/task/new-task.js";
import { readSpare, spareReport, spareSettled } from "#shared/store/spare.js";
import { createTask } from "#shared/store/tasks.js";
import { held, inOrder, read, refuse, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";
import { until } from "../../support/wait.js";

// Three nights and a restart take a while on a loaded machine.
vi.setConfig({ testTimeout: 600_000 });

const DAY_MS = 86_400_000;
const SERVICES = ["signal-source", "filter", "planner", "executor", "verifier"];
const report = { ...say("Nothing is amiss."), usage: { input: 9000, output: 1000 } };

/** Each attempt reserves 20,000 tokens, and each report costs 10,000. */
async function installation({ skills: names, now, first: firstLimit = 1e6, observer = false }) {
  const [paid, first, second] = await Promise.all([1, 2, 3].map(() => startModel([report])));
  const repo = makeRepo({ "a.js": "// TODO: feed the owls\n" });
  const skills = scratch();
  for (const name of names) writeFiles(skills, { [`${name}/SKILL.md`]: `---\nautonomous: true\n---\nDo ${name}.` });
  writeFiles(skills, { "manual/SKILL.md": "---\nname: manual\n---\nOnly when asked." });
  const subscription = { billing: "subscription", reset_window: "20h", floor_percent: 10 };
  const config = stringify({
    timezone: "UTC",
    skills: [skills],
    repos: [{ name: "app", url: repo.url, test: "true" }],
    providers: [
      paid.provider({ name: "paid" }),
      first.provider({ name: "first", ...subscription, token_limit: firstLimit, models: ["a", "b"] }),
      second.provider({ name: "second", ...subscription, token_limit: 1e6, api: "anthropic" }),
    ],
    planner: { observer },
    filter: { quiet_hours: { start: "22:00", end: "08:00" } },
    limits: { research: { input_tokens: 18_000, output_tokens: 2000 } },
    ...(now && { spare: { window: { start: "23:00", end: "07:00" } } }),
  });
  const stack = await makeStack({ config, now });
  const bus = await stack.connect();
  const reportWhen = (what, holds) => until(what, () => spareReport(bus).then((each) => holds(each) && each));
  const stoppedOn = (day) =>
    reportWhen("the window stops", (each) => each.stop_reason && each.started_at.includes(day));
  return { stack, bus, repo, paid, first, second, reportWhen, stoppedOn };
}

async function submitWeekly(bus, goal, plan, lastMs) {
  for (const weeksAgo of [2, 1, 0]) {
    const draft = {
      id: `${goal.length}w${weeksAgo}`,
      repo: "app",
      goal,
      plan: planSchema.parse(plan),
      source: "person",
      maxAttempts: 2,
    };
    await createTask(bus, { ...newTask(draft, lastMs - weeksAgo * 7 * DAY_MS), state: "done", stage: null });
  }
}

const rows = ({ tasks }) =>
  tasks.map(({ source, provider, model, state }) => `${source} ${provider} ${model} ${state}`);

test("a night spends only subscriptions, down to their floor, through a restart, and stops when the work is done", async () => {
  const now = Date.parse("2026-05-11T22:30Z");
  const { stack, bus, repo, paid, first, second, stoppedOn } = await installation({
    skills: ["one", "two", "three"],
    now,
    first: 40_000,
    observer: true,
  });
  const research = { agent: { type: "research" } };
  const deploy = { id: "deploy", tier: "external", action: { type: "shell", command: "true" } };
  await submitWeekly(bus, "Summarise the week", research, now - 8 * DAY_MS);
  await submitWeekly(bus, "Not due yet", research, now - 2 * DAY_MS);
  await submitWeekly(
    bus,
    "Ship",
    { ...research, steps: [{ id: "look", action: { type: "research", query: "Look" } }, deploy] },
    now - 8 * DAY_MS,
  );
  const slow = held(report);
  second.play([inOrder(slow, report)]);
  const services = await stack.startAll(SERVICES);
  expect((await spareReport(bus)).started_at).toBeNull();

  stack.clock.set("2026-05-11T23:00Z");
  await until("the second subscription is asked", () => second.requests.length);
  await services.planner.kill("SIGKILL");
  slow.release();
  await stack.nats.restart();
  await stack.start("planner");

  await stoppedOn("05-11");
  const night = await stack.json("spare", "report");
  expect(night.stop_reason).toBe("no_work");
  expect(rows(night)).toEqual([
    "skill first a done",
    "skill first b done",
    "skill second scripted done",
    "project second scripted done",
    "recurring second scripted done",
  ]);
  expect(night.tasks.at(-1).goal).toBe("Summarise the week");
  expect(second.requests.find(({ prompt }) => prompt.includes("Review open work")).prompt).toContain("feed the owls");
  expect(night.providers).toMatchObject([
    { name: "first", state: "at_floor", tokens_used: 20_000, floor_tokens: 4000 },
    { name: "second", state: "available", tokens_used: 30_000 },
  ]);
  expect(night.totals).toMatchObject({ tasks: 5, input_tokens: 45_000, output_tokens: 5000 });
  expect([first.requests.map(({ model }) => model), second.requests.length]).toEqual([["a", "b"], 3]);

  // Nothing has changed, so the next night has nothing to do. After a commit, the quota that has reset is used again.
  stack.clock.set("2026-05-12T23:00Z");
  expect(await stoppedOn("05-12")).toMatchObject({ stop_reason: "no_work", tasks: [] });
  stack.clock.set("2026-05-13T22:30Z");
  repo.commit({ "b.js": "// FIXME: new\n" });
  stack.clock.set("2026-05-13T23:00Z");
  expect((await stoppedOn("05-13")).tasks.map(({ provider }) => provider)).toEqual([
    "first",
    "first",
    "second",
    "second",
  ]);
  expect(paid.requests).toEqual([]);
});

test("a 429 moves the task on with its conversation, and a window that ends takes its waiting task with it", async () => {
  const now = Date.parse("2026-05-11T23:00Z");
  const { stack, bus, paid, first, second, reportWhen, stoppedOn } = await installation({ skills: ["one"], now });
  const limited = refuse(429, { retryAfter: 12 * 3600 });
  first.play([read("a.js"), limited]);
  second.play([limited, report]);
  await stack.startAll(SERVICES);

  const waiting = await reportWhen(
    "both providers cool",
    (each) => each.providers[1]?.state === "cooling" && each.tasks[1]?.state === "waiting",
  );
  expect(rows(waiting)).toEqual(["skill second scripted done", "project second scripted waiting"]);
  expect(waiting.tasks[0].attempts).toBe(1);
  expect(second.requests[0].toolResults[0]).toContain("feed the owls");
  expect([waiting.stop_reason, waiting.providers[0].state, first.requests.length]).toEqual([null, "cooling", 2]);

  const config = loadConfig(stack.configFile);
  await until("nothing more can start", () => spareSettled(bus, config, now));
  expect(await spareSettled(bus, config, now + DAY_MS)).toBe(false);

  stack.clock.set("2026-05-12T07:00Z");
  await until("the task is let go", async () => (await readSpare(bus)).current === null);
  expect(await spareReport(bus)).toMatchObject({
    stop_reason: "window_ended",
    tasks: [{ state: "done" }, { state: "cancelled" }],
  });

  first.play([report]);
  stack.clock.set("2026-05-12T23:00Z");
  expect(rows(await stoppedOn("05-12"))).toEqual(["project first b done"]);
  expect(paid.requests).toEqual([]);
});

test("`spare start` opens a window, and `spare stop` cancels the task that is spending", async () => {
  const { stack, first, reportWhen } = await installation({ skills: [] });
  first.play([held(report)]);
  await stack.startAll(["planner", "executor", "verifier"]);
  expect((await stack.json("spare", "start", "--for", "2h")).stop_reason).toBeNull();
  await until("the model is asked", () => first.requests.length);
  expect((await stack.json("spare", "stop")).stop_reason).toBe("cancelled");
  await reportWhen("the task is cancelled", ({ tasks }) => tasks[0]?.state === "cancelled");
  expect((await stack.cli(["spare", "report"])).stdout).toMatch(/was stopped.*first +available.*project +cancelled/s);
  expect((await stack.json("audit")).map(({ action }) => action)).toEqual(
    expect.arrayContaining(["spare_started", "spare_stopped"]),
  );
});

test("`up --once` works through an open window before it exits", async () => {
  const { stack } = await installation({ skills: ["one"] });
  await stack.json("spare", "start");
  expect((await stack.cli(["up", "--once"])).code).toBe(0);
  const window = await stack.json("spare", "report");
  expect([window.stop_reason, ...rows(window)]).toEqual(["no_work", "skill first a done", "project first b done"]);
});
