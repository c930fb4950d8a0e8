import { expect, test } from "vitest";
import { memoryStore } from "#shared/store/memory.js";
import { openTroubles } from "#shared/store/notices.js";
import { until } from "../../support/wait.js";
import { HOUR, plannerStack, skill } from "./planner-stack.js";

const REPORT = { type: "report", reason: "It left a report.", summary: "All is well." };

test("skills run on their signals, and routines when they are due in a repo that has changed", async () => {
  const skills = {
    release: skill("on: [deploy_done]\nscope: CHANGELOG.md\ntype: docs\npriority: 1"),
    evening: skill("on: daily_summary"),
    daily: skill("every: 24h"),
    weekly: skill("every: thursday"),
    manual: "---\non: [deploy_done]\nevery: 1h\n---\nOnly when a person asks.",
    broken: skill("every: often"),
  };
  const it = await plannerStack({ skills });
  await it.stack.startAll(["filter", "planner"]);
  expect(await openTroubles(it.bus)).toMatchObject([{ body: expect.stringMatching(/broken\/SKILL.md: every:/) }]);

  const seen = new Set();
  /** The skills that have run since the last call. Their tasks end at once. */
  async function ran() {
    await it.planned();
    const tasks = (await it.tasks()).filter(({ id }) => !seen.has(id));
    for (const { id } of tasks) await it.drive(seen.add(id) && id, REPORT);
    return tasks.map(({ origin }) => origin.skill).sort();
  }
  async function change() {
    it.repo.commit({});
    await it.report();
  }

  await it.report();
  await until("the daily routine starts by itself", async () => (await it.tasks()).length > 0);
  const { tasks } = await it.send("deploy_done", { summary: "v2 is out" });
  expect(await it.tasks()).toMatchObject([
    {
      source: "skill",
      plan: { agent: { type: "research" }, steps: [{ action: { query: "Follow these instructions." } }] },
    },
    { id: tasks[0], type: "docs", priority: 1, plan: { agent: { type: "implementation", scope: ["CHANGELOG.md"] } } },
  ]);
  expect(await ran()).toEqual(["daily", "release"]);
  expect((await it.send("deploy_done")).reason).toMatch(/The skill release started nothing.*24 hours/);

  await change();
  it.clock.advance(23 * HOUR);
  expect(await ran()).toEqual([]);
  it.clock.advance(HOUR);
  await until("the clock wakes the routine", async () => (await it.tasks()).length > seen.size);
  expect(await ran()).toEqual(["daily"]);

  it.clock.set("2026-06-04T00:00Z");
  expect(await ran()).toEqual(["weekly"]);
  it.clock.set("2026-06-11T12:00Z");
  expect(await ran()).toEqual([]);
  it.clock.set("2026-06-12T12:00Z");
  await change();
  expect(await ran()).toEqual(["daily"]);

  await it.send("daily_summary");
  it.clock.advance(HOUR);
  expect(await ran()).toEqual(["evening"]);
  it.clock.advance(23 * HOUR);
  await change();
  await it.send("daily_summary");
  expect(await ran()).toEqual(["daily", "evening"]);

  const memory = () => memoryStore(it.bus).get("api");
  await until("the last task is noted", async () =>
    (await memory()).notes.some(({ tasks }) => tasks[0] === [...seen].at(-1)),
  );
  it.clock.advance(24 * HOUR);
  await until("the notes are consolidated", async () => (await memory()).notes.length === 0);
  expect((await memory()).entries.map(({ tasks }) => tasks.length).sort()).toEqual([1, 1, 2, 4]);
  expect(it.model.requests).toEqual([]);
});
