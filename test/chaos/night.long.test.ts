// Run by `npm run chaos:long`, which gives it a small disk at CHAOS_DISK.
import { rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { openTroubles } from "#shared/store/notices.js";
import { startCluster } from "./cluster.js";
import { startFleet } from "./fleet.js";
import { expectNothingLostOrRepeated } from "./invariants.js";
import { planKills, ROUND, workThrough } from "./kills.js";
import { startSilentRemote } from "./silent-remote.js";
import { makeWorkload } from "./workload.js";

const tasks = Number(process.env.CHAOS_TASKS ?? 1000);
const disk = process.env.CHAOS_DISK;
const FULL_MS = 30_000;

async function fillForAWhile({ bus, waitUntil }) {
  const { bavail, bsize } = statfsSync(disk);
  const fill = () =>
    expect(() => {
      for (;;) writeFileSync(join(disk, "filler"), Buffer.alloc(Math.min(bavail * bsize, 2 ** 24)), { flag: "a" });
    }).toThrow("ENOSPC");
  // Nightkeep frees what it can, so the disk is filled again and again.
  await waitUntil("the owner is told of the disk", async () => {
    fill();
    return (await openTroubles(bus)).some(({ title }) => title === "The disk is full");
  });
  await sleep(FULL_MS);
  rmSync(join(disk, "filler"));
}

it("offers each task once through kills, a full disk, silent remotes and a lost NATS server", async () => {
  const seed = Number(process.env.CHAOS_SEED ?? 1);
  const [cluster, silent] = [await startCluster(), await startSilentRemote()];
  const workload = await makeWorkload({ tasks, maxAgents: 3, replicas: 3, poll: "60s", bystanders: silent.repos });
  const fleet = await startFleet(workload, cluster, { replicas: 3, disk });
  const kills = planKills(seed, Math.ceil((0.3 * tasks) / ROUND.length));
  // The last kill of a server is for good, and comes early enough that much work follows it.
  const lostAt = kills.findLastIndex(({ victim }, index) => victim === "nats" && index < 0.75 * kills.length);
  let mended = 0;
  const faults = kills.map(({ victim, which, delayMs, downMs }, index) => async () => {
    await sleep(delayMs);
    if (victim !== "nats") return fleet.killAndRestart(victim, which);
    if (index > lostAt) return fleet.killAndRestart("executor", which);
    // Or two of the three would be lost.
    mended += await cluster.mend(fleet.bus);
    const leader = await fleet.waitUntil("the task store has a leader", () => cluster.leader(fleet.bus));
    await leader.kill();
    if (index < lostAt) await sleep(downMs).then(leader.restart);
  });
  faults.splice(Math.floor(faults.length / 3), 0, () => fillForAWhile(fleet));

  const seconds = await workThrough(workload, fleet, faults);
  await fleet.waitUntil("the owner is told of the lost server", async () =>
    (await openTroubles(fleet.bus)).some(({ title }) => title === "A NATS server is behind"),
  );
  const takeovers = fleet.takeovers();
  const figures = await expectNothingLostOrRepeated(workload, fleet);
  expect([takeovers, silent.calls()]).not.toContain(0);
  console.log(JSON.stringify({ seed, kills: kills.length, takeovers, mended, ...figures, seconds }));
});
