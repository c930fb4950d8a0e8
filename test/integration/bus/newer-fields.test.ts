import { expect, test } from "vitest";
import { z } from "zod";
import { taskDetail } from "#shared/app/tasks.js";
import { RecordStore } from "#shared/bus/records.js";
import { emptyConfig } from "#shared/config/load.js";
import { parsePlan } from "#shared/config/plan-file.js";
import { claimTask } from "#shared/store/held-task.js";
import { changeTask, createTask, getTask } from "#shared/store/tasks.js";
import { openBus } from "../../support/bus.js";
import { startNats } from "../../support/nats.js";
import { aTask, BASE, START } from "../../support/tasks.js";

const asNewer = (bus, name) => new RecordStore(bus, { name, schema: z.unknown() });

/** Gives every object a field that this release does not know, which names the object's place. */
function marked(value, place = "") {
  if (Array.isArray(value)) return value.map((item, index) => marked(item, `${place}/${index}`));
  if (typeof value !== "object" || value === null) return value;
  const fields = Object.entries(value).map(([key, each]) => [key, marked(each, `${place}/${key}`)]);
  return { ...Object.fromEntries(fields), newer: place };
}

test("a task keeps a newer release's fields at every depth while an older one works on it, and shows none", async () => {
  const bus = await openBus(await startNats());
  const steps = [
    { id: "ask", action: { type: "review", artifact: "diff" } },
    { id: "edit", action: { type: "shell", command: "true" } },
  ];
  const { task } = await createTask(bus, aTask({ plan: { steps, budget: { tool_calls: 5 } } }));
  const holder = { bus, instance: "old", clock: { now: () => START }, signal: new AbortController().signal };
  const held = await claimTask(holder, task.id, "execute");
  await held.apply({ type: "attempt_started", base: BASE });
  await held.apply({ type: "step_asks", step: "ask", question: "Well?", expiresAtMs: null });
  await held.apply({ type: "step_started", step: "edit" });
  await held.apply({ type: "checkpoint", step: "edit", resume: "state", work: { commit: "one", bundle: "b" } });
  for (const name of ["tasks", "queue"]) await asNewer(bus, name).update(task.id, (stored) => marked(stored));
  const { plan } = await asNewer(bus, "tasks").get(task.id);

  const used = { tool_calls: 1, input_tokens: 1, output_tokens: 1, usd: 0 };
  await held.apply({ type: "spend", used, inFlight: used });
  await held.apply({ type: "step_done", step: "edit", output: { text: "" } });
  await held.release();
  expect(await asNewer(bus, "queue").get(task.id)).toMatchObject({ newer: "", holder: null });
  await changeTask(bus, task.id, { type: "cancel", reason: "No." }, START);

  const stored = await asNewer(bus, "tasks").get(task.id);
  expect(stored).toMatchObject({
    ...{ newer: "", state: "cancelled", plan, attempt: null, origin: { newer: "/origin" } },
    usage: { tool_calls: 2, newer: "/usage" },
    steps: [
      { state: "skipped", newer: "/steps/0" },
      { state: "done", newer: "/steps/1" },
    ],
    approvals: [{ state: "lapsed", newer: "/approvals/0" }],
    candidate: { commit: "one", newer: "/work" },
  });
  expect(stored.steps[1]).not.toHaveProperty("resume");
  expect([stored.history[0].newer, stored.history.at(-1).newer]).toEqual(["/history/0", undefined]);
  expect(JSON.stringify(await taskDetail(bus, emptyConfig(), await getTask(bus, task.id)))).not.toContain("newer");
  expect(() => parsePlan('goal = "x"\nnewer = 1', "plan.toml")).toThrow("newer");
});

test("unknown fields follow their object through a list, and go with what is removed or replaced", async () => {
  const bus = await openBus(await startNats());
  const item = z.object({ id: z.string(), size: z.number().optional() });
  const schema = z.object({
    list: z.array(item),
    byName: z.record(z.string(), item),
    work: z.object({ commit: z.string() }),
  });
  const [a, b, c] = ["a", "b", "c"].map((id) => ({ id, size: 1 }));
  await asNewer(bus, "things").put("key", {
    ...marked({ list: [a, b], work: { commit: "one" } }),
    byName: { a: marked(a), b },
  });

  const store = new RecordStore(bus, { name: "things", schema });
  await store.put("key", { list: [c, { id: "b" }], byName: { b }, work: { commit: "two" } });
  expect(await asNewer(bus, "things").get("key")).toStrictEqual({
    ...{ newer: "", byName: { b }, work: { commit: "two" } },
    list: [c, { id: "b", newer: "/list/1" }],
  });
  await store.delete("key");
  await store.put("key", { list: [], byName: {}, work: { commit: "one" } });
  expect(JSON.stringify(await asNewer(bus, "things").get("key"))).not.toContain("newer");
});
