import { expect, test } from "vitest";
import { getTask } from "#shared/store/tasks.js";
import { call, held } from "../../support/model.js";
import { aJudgement } from "../../support/tasks.js";
import { until } from "../../support/wait.js";
import { create, observing, upTo } from "./planner-stack.js";

test("what re-planning costs is in the task's usage, and a request in flight is on record", async () => {
  const it = await observing();
  it.model.play([create("Tidy the parser")]);
  const [id] = (await it.send("poke")).tasks;
  const reply = held({ ...call("revise_plan", { approach: "Start small." }), usage: { input: 700, output: 40 } });
  it.model.play([reply]);
  await it.drive(id, ...upTo(aJudgement("fail")));

  await until("the model is asked", () => it.model.requests.length === 2);
  expect((await getTask(it.bus, id)).in_flight.output_tokens).toBeGreaterThan(0);
  reply.release();
  await until("it has a new plan", async () => (await getTask(it.bus, id)).stage === "execute");
  expect(await getTask(it.bus, id)).toMatchObject({
    usage: { tool_calls: 0, input_tokens: 700, output_tokens: 40 },
    attempt: null,
  });
});
