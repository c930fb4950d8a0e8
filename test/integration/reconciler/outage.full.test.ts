import { expect, test } from "vitest";
import { z } from "zod";
import { RecordStore } from "#shared/bus/records.js";
import { claimTask, taskLease } from "#shared/store/held-task.js";
import { createTask, getTask } from "#shared/store/tasks.js";
import { makeStack } from "../../support/stack.js";
import { aTask } from "../../support/tasks.js";
import { until } from "../../support/wait.js";

test("a task does not fail of being freed, time after time, before its living holder can hand it back", async () => {
  const stack = await makeStack({ config: '[[repos]]\nname = "app"\nurl = "./app"' });
  const bus = await stack.connect();
  await stack.start("planner");
  const { task } = await createTask(bus, aTask({ plan: { agent: { type: "research" } } }));
  const holder = { bus, instance: "test", clock: Date, signal: new AbortController().signal };
  const leases = new RecordStore(bus, { name: "leases", schema: z.object({ v: z.literal(1) }) });

  for (let outage = 1; outage <= 6; outage++) {
    const held = await claimTask(holder, task.id, "execute");
    // What the server does to a lease that an outage keeps from being renewed.
    await leases.delete(taskLease(task.id));
    await until("the reconciler frees it", async () => (await getTask(bus, task.id)).holder === null);
    // The holder may learn of it before it lets go, or only by letting go.
    if (outage % 2 === 0) await held.refresh();
    await held.release();
    // Only the latest still counts, until the reconciler next looks.
    expect(await getTask(bus, task.id)).toMatchObject({ state: "queued", crashes: 1 });
  }
});
