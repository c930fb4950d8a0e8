import { expect, it } from "vitest";
import { startCluster } from "./cluster.js";
import { startFleet } from "./fleet.js";
import { expectNothingLostOrRepeated } from "./invariants.js";
import { makeWorkload, TURNS_PER_JOB } from "./workload.js";

it("loses nothing when the node that leads the task store dies for good", { timeout: 1_200_000 }, async () => {
  const tasks = 20;
  const workload = await makeWorkload({ tasks, maxAgents: 3, replicas: 3 });
  const cluster = await startCluster();
  const fleet = await startFleet(workload, cluster, { replicas: 3 });
  const { streams } = fleet.bus.manager;
  await workload.submitUpTo(tasks * 0.6, fleet.stack, fleet.bus);
  // A cluster that lacks a node cannot place a new stream, and by a first offer all of them exist.
  await fleet.waitUntil("a third is done", () => workload.turnsAsked() >= (tasks / 3) * TURNS_PER_JOB);
  await fleet.waitUntil("one is offered", () => [...fleet.tasks.values()].some(({ state }) => state === "offered"));
  const thin = (await streams.list().next()).filter(({ config }) => config.num_replicas !== 3);
  expect(thin.map(({ config }) => config.name)).toEqual([]);

  await (await cluster.leader(fleet.bus)).kill();
  const startMs = performance.now();
  await workload.submitUpTo(tasks, fleet.stack, fleet.bus);
  await fleet.waitForAllToRest();
  const secondsAfterLoss = Math.round((performance.now() - startMs) / 1000);
  console.log(JSON.stringify({ ...(await expectNothingLostOrRepeated(workload, fleet)), secondsAfterLoss }));
});
