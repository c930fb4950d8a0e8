import { expect, test } from "vitest";
import { listDecisions } from "#shared/store/signals.js";
import { call, say, write } from "../../support/model.js";
import { until } from "../../support/wait.js";
import { MINUTE, PIPELINE, plannerStack } from "./planner-stack.js";

const repo = { test: "grep -qx 42 src/answer.txt" };
const answer = (text) => ({ "src/answer.txt": `${text}\n` });
const mend = [write("src/answer.txt", "42\n"), say("Mended.")];

async function running(files, script) {
  const it = await plannerStack({ files, repo });
  it.model.play(script);
  const services = await it.stack.startAll(PIPELINE);
  await it.atRest();
  async function push(changes) {
    it.repo.commit(changes);
    it.clock.advance(MINUTE);
    await it.atRest();
  }
  const states = async () => (await it.tasks()).map(({ source, state }) => `${source} ${state}`);
  return { ...it, services, push, states };
}

test("Nightkeep's own push, red CI and failures come back, and the chain ends", async () => {
  const it = await running(answer(41), mend);
  const [branch] = it.repo.offers();
  const echo = await it.send("check_failed", { key: "ci", summary: "CI is red", data: { branch } });
  expect(echo).toMatchObject({ outcome: "dropped", reason: expect.stringMatching(/echo/) });

  // An Observer that always wants something new, and an agent that never delivers.
  it.model.play(({ tools }) =>
    tools.includes("create_task") ? call("create_task", { goal: `Idea ${it.model.requests.length}` }) : say("Done."),
  );
  await it.send("poke");
  await until("a failure is dropped as an echo", async () =>
    (await listDecisions(it.bus, 20)).some(({ kind, outcome }) => kind === "task_failed" && outcome === "dropped"),
  );
  await it.atRest();
  const asked = it.model.requests.length;
  it.clock.advance(60 * MINUTE);
  await it.send("patrol");
  await it.atRest();
  expect(await it.states()).toEqual(["rule offered", "observer failed", "observer failed"]);
  expect(it.model.requests).toHaveLength(asked);
});

test.each([
  ["a configured check", answer(41), "test", "rule offered"],
  ["an outside job", answer(42), "e2e", "rule done"],
])(
  "one failure of %s, sent ten times with new ids and times across a restart, is one task",
  async (_name, files, key, state) => {
    const it = await running(files, ({ prompt }) =>
      prompt.includes("output of the red check") ? mend : say("No idea."),
    );
    for (let repeat = 0; repeat < 10; repeat++) {
      if (repeat === 5) await Promise.all([it.services.planner.restart(), it.services.filter.restart()]);
      it.clock.advance(6 * MINUTE);
      const at = new Date(it.clock.now()).toISOString();
      await it.send("check_failed", { key, summary: `Run ${repeat} failed at ${at}`, data: { at } });
    }
    await it.atRest();
    const passed = (await listDecisions(it.bus, 50)).filter((row) => row.key === key && row.outcome === "passed");
    expect(passed.length).toBeGreaterThanOrEqual(5);
    expect(await it.states()).toEqual([state]);
  },
);

test("red, green and red again within ten minutes, during a storm, is two tasks", async () => {
  const it = await running(answer(42), ({ tools }) => (tools.includes("create_task") ? say("Nothing to do.") : mend));
  function storm() {
    for (let n = 0; n < 2000; n++)
      it.bus.nats.publish(`nightkeep.signal.${n % 2 ? "noise" : "check_failed"}`, `{"key":"k${n % 100}"}`);
  }
  for (const text of [41, 42, 40]) {
    storm();
    await it.push(answer(text));
  }
  storm();
  it.clock.advance(10 * MINUTE);
  await it.atRest();

  const fixes = (await it.tasks()).filter(({ fix }) => fix);
  expect(fixes).toHaveLength(2);
  expect(fixes[1]).toMatchObject({ state: "offered", fix: { first_red: it.repo.git("rev-parse", "HEAD") } });
  expect(fixes[0].state).toMatch(/cancelled|merged/);
});
