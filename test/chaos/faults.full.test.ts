import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { z } from "zod";
import { heldLeases } from "#shared/bus/lease.js";
import { RecordStore } from "#shared/bus/records.js";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { taskLease } from "#shared/store/held-task.js";
import { INBOXES } from "#shared/store/signals.js";
import { getTask } from "#shared/store/tasks.js";
import { held, inOrder } from "../support/model.js";
import { scratch } from "../support/scratch.js";
import { until } from "../support/wait.js";
import { expectOfferedOnce } from "./invariants.js";
import { processesUsing, worktreesOf } from "./leftovers.js";
import { makeScene } from "./scene.js";
import { scriptFor } from "./workload.js";

const restartsOf = async (service) =>
  (await (await service.fetch("/metrics")).text()).match(/^nightkeep_actor_restarts.*/gm);

it("starts before NATS, and works on past a poison message and a record of a newer format", async () => {
  const { stack, bus, repo, submit, rested } = await makeScene();
  const future = await submit("job-0");
  const records = new RecordStore(bus, { name: "tasks", schema: z.looseObject({}) });
  const newer = await records.update(future, (task) => ({ ...task, v: 2 }));
  await stack.nats.kill();
  const services = SERVICE_NAMES.map((name) => stack.launch(name));
  for (const service of services) {
    await service.until("it waits", () => service.stdout.includes("Waiting for NATS"));
    expect([(await service.fetch("/healthz")).status, (await service.fetch("/readyz")).status]).toEqual([200, 503]);
  }
  await stack.nats.restart();
  await Promise.all(services.map((service) => service.ready()));

  await bus.persist(() => bus.js.publish("nightkeep.passed", "{poison"));
  expectOfferedOnce(repo, await rested(await submit("job-1")));
  await until("it is buried", async () => (await stack.json("status")).dead_letters.count === 1);
  expect((await stack.cli(["status"])).stdout).toMatch(/nightkeep\.passed is not JSON/);

  const refusal = { code: 2, stderr: expect.stringMatching(new RegExp(`"${future}".*format version 2.*Upgrade`, "s")) };
  expect(await stack.cli(["cancel", future])).toMatchObject(refusal);
  expect(await records.get(future)).toEqual(newer);
  expect(await Promise.all(services.map(restartsOf))).toEqual(services.map(() => null));
});

it("refuses a signal in plain words when its stream is full, and keeps the ones before it", async () => {
  const { stack, bus } = await makeScene();
  await stack.json("signal", "first");
  await bus.manager.streams.update(INBOXES.public.name, { max_msgs: 1 });
  expect(await stack.cli(["signal", "second"])).toMatchObject({ code: 2, stderr: expect.stringMatching(/is full/) });
  await stack.start("filter");
  const decided = await until("it is decided", async () => (await stack.json("signals")).at(0));
  expect(decided.kind).toBe("first");
});

it("hands its task back on SIGTERM, with its finished turns, and leaves nothing behind", async () => {
  const [first, second, last] = scriptFor("job-1");
  const script = [first, second, inOrder(held(last), last)];
  const { stack, bus, model, repo, submit, rested } = await makeScene({ script });
  const { executor, ...others } = await stack.startAll(["executor", "verifier", "planner"]);
  const id = await submit("job-1");
  await until("the agent asks for its last turn", () => model.requests.length === 3);

  expect(await executor.stop()).toBe(0);
  expect(await getTask(bus, id)).toMatchObject({ state: "queued", holder: null, crashes: 0, attempts: 1 });
  expect(await heldLeases(bus)).not.toContain(taskLease(id));
  expect([worktreesOf(executor), processesUsing(executor.data)]).toEqual([[], []]);
  await stack.start("executor");
  expectOfferedOnce(repo, await rested(id));
  expect(model.requests.map(({ position }) => position)).toEqual([0, 1, 2, 2]);
  expect(await Promise.all(Object.values(others).map((service) => service.stop()))).toEqual([0, 0]);
});

it("finishes its removals before it stops, on a slow disk", async () => {
  const bin = scratch();
  const slowRm = '#!/bin/sh\ncase "$*" in */trash/*) sleep 0.5 ;; esac\nexec /bin/rm "$@"\n';
  writeFileSync(join(bin, "rm"), slowRm, { mode: 0o755 });
  const { stack, model, submit } = await makeScene({ script: [held(scriptFor("job-1")[0])] });
  await stack.startAll(["verifier", "planner"]);
  const executor = await stack.start("executor", { env: { PATH: `${bin}:${process.env.PATH}` } });
  await submit("job-1");
  await until("the agent asks for its first turn", () => model.requests.length === 1);

  expect(await executor.stop()).toBe(0);
  expect([readdirSync(join(executor.data, "executor/0/trash")), processesUsing(executor.data)]).toEqual([[], []]);
});
