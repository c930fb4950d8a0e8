import { expect, test } from "vitest";
import { submitTask } from "#shared/app/actions.js";
import { loadConfig } from "#shared/config/load.js";
import { planSchema } from "#shared/domain/plan.js";
import { recall } from "#shared/store/memory.js";
import { inOrder, say } from "../../support/model.js";
import { until } from "../../support/wait.js";
import { observing } from "./planner-stack.js";

test("the Observer reads a research report whole and once, and an empty reply or a written call loses no finding", async () => {
  const it = await observing();
  const plan = planSchema.parse({ agent: { type: "research" } });
  const { id } = await submitTask(it.bus, loadConfig(it.stack.configFile), { goal: "Audit", plan }, it.clock.now());
  const summary = `${"Background. ".repeat(700)}\nThe last finding: client.js never closes its socket.`;
  await it.drive(id, { type: "report", reason: "It left a report.", summary });
  await until("it is remembered", () => recall(it.bus, "api"));
  expect(await recall(it.bus, "api", { onlySetbacks: true })).toBe("");

  it.model.play(
    inOrder(say(""), say('{"name": "create_task", "arguments": {"goal": "Close the socket"}}'), say("No.")),
  );
  expect((await it.send("weather", { repo: "api" })).tasks).toHaveLength(1);
  await it.send("tide", { repo: "api" });
  expect(it.model.requests.map(({ prompt }) => prompt.includes(summary))).toEqual([true, true, false]);
});
