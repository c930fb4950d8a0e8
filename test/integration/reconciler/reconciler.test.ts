import { expect, test } from "vitest";
import { changeLedger, readLedger } from "#shared/budget/ledger.js";
import { tryLease } from "#shared/bus/lease.js";
import { loadConfig } from "#shared/config/load.js";
import { accountOf } from "#shared/config/spending.js";
import { charge, reserve, spentFrom } from "#shared/domain/ledger.js";
import { transition } from "#shared/domain/task/lifecycle.js";
import { latestAudit } from "#shared/store/audit.js";
import { claimTask } from "#shared/store/held-task.js";
import { recordFailure, unpauseProviders } from "#shared/store/providers.js";
import { readQueue } from "#shared/store/queue.js";
import { changeTask, createTask, getTask, taskStore } from "#shared/store/tasks.js";
import { makeStack } from "../../support/stack.js";
import { aTask, BASE, START } from "../../support/tasks.js";
import { until } from "../../support/wait.js";

const HOUR_MS = 3_600_000;
const config = `
[[repos]]
name = "app"
url = "./app"
[[providers]]
name = "main"
api = "openai-chat"
base_url = "http://127.0.0.1:9/v1"
models = ["m"]
[limits]
daily_tokens = 450000
[planner]
observer = false
`;

test("the reconciler moves on every task that no message will", async () => {
  const stack = await makeStack({ config, now: START });
  const bus = await stack.connect();
  const settings = loadConfig(stack.configFile);
  const holder = { bus, instance: "test", clock: stack.clock, signal: new AbortController().signal };
  const research = { agent: { type: "research" } };
  const stateOf = async (id) => (await getTask(bus, id)).state;
  const becomes = (id, state) => until(`${id} is ${state}`, async () => (await stateOf(id)) === state);
  async function leave(id, plan, ...events) {
    await createTask(bus, aTask({ id, plan }));
    const held = await claimTask(holder, id, "execute");
    for (const event of [{ type: "attempt_started", base: BASE }, ...events]) await held.apply(event);
    await held.release();
  }

  await leave("timed", research, { type: "park", waitingFor: "provider", reason: "", wakeAtMs: START + HOUR_MS });
  await leave("paused", research, { type: "park", waitingFor: "provider", reason: "" });
  await recordFailure(bus, settings.providers[0], { kind: "unauthorized", message: "Refused." }, START);
  await leave("poor", research, { type: "park", waitingFor: "budget", reason: "" });
  await leave(
    "asking",
    { steps: [{ id: "send", tier: "external", action: { type: "shell", command: "true" } }] },
    { type: "step_asks", step: "send", question: "May it?", expiresAtMs: START + HOUR_MS },
    { type: "steps_ended", summary: "", evidence: [] },
  );

  // A holder with a reservation and a request in flight.
  await createTask(bus, aTask({ id: "orphan", plan: research }));
  const lease = await tryLease(bus, "task/orphan", "doomed");
  await changeTask(bus, "orphan", { type: "claim", stage: "execute", holder: "doomed" }, START);
  const account = accountOf(settings, settings.providers[0], START);
  await changeLedger(bus, (ledger) => {
    const reserved = reserve(
      ledger,
      "orphan/1",
      "task/orphan",
      [{ account, amount: { tokens: 420_000, usd: 0 } }],
      START,
    );
    const inFlight = { tokens: 5000, usd: 0 };
    return charge(reserved, "orphan/1", { account, spent: { tokens: 0, usd: 0 }, inFlight }, START);
  });

  // A writer that died between the record and the queue.
  await createTask(bus, aTask({ id: "untold", plan: research }));
  await taskStore(bus).update("untold", (task) => transition(task, { type: "cancel", reason: "No." }, START).task);

  await stack.start("planner");
  await until("the stale entry is gone", async () => (await readQueue(bus)).every(({ id }) => id !== "untold"));
  expect(await latestAudit(bus, 100)).toContainEqual(
    expect.objectContaining({ task: "untold", action: "task_cancelled" }),
  );
  for (const id of ["timed", "paused", "poor", "asking"]) expect(await stateOf(id)).toBe("waiting");
  expect((await getTask(bus, "orphan")).holder).toBe("doomed");

  await lease.release();
  await until("the orphan is free", async () => (await getTask(bus, "orphan")).holder === null);
  await becomes("poor", "queued");
  const ledger = await readLedger(bus);
  expect(ledger.reservations).toEqual({});
  expect(spentFrom(ledger, "daily", START).tokens).toBe(5000);

  await unpauseProviders(bus);
  await becomes("paused", "queued");
  expect(await stateOf("timed")).toBe("waiting");

  stack.clock.advance(HOUR_MS);
  await becomes("timed", "queued");
  await becomes("asking", "queued");
  expect((await getTask(bus, "asking")).approvals[0].state).toBe("denied");
});
