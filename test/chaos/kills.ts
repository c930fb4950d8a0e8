import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import { startNats } from "../support/nats.js";
import { startFleet } from "./fleet.js";
import { expectNothingLostOrRepeated } from "./invariants.js";
import { makeWorkload, TURNS_PER_JOB } from "./workload.js";

/** Each round kills these in a random order. Those that hold tasks come twice. */
export const ROUND = [
  "executor",
  "executor",
  "verifier",
  "verifier",
  "nats",
  "planner",
  "filter",
  "signal-source",
  "console",
];
const TASKS_AHEAD = 8;
/** In every second round NATS stays away for longer than a lease lasts. */
const LONG_OUTAGE_MS = 14_000;

export function planKills(seed, rounds) {
  const moment = fc.record({ which: fc.nat(1), delayMs: fc.noBias(fc.nat(700)), downMs: fc.noBias(fc.nat(2000)) });
  const order = fc.shuffledSubarray(ROUND, { minLength: ROUND.length });
  const victims = fc.sample(order, { seed, numRuns: rounds }).flat();
  const moments = fc.sample(moment, { seed, numRuns: victims.length });
  return victims.map((victim, index) => {
    const isLong = Math.floor(index / ROUND.length) % 2 === 1;
    return { victim, ...moments[index], ...(isLong && { downMs: LONG_OUTAGE_MS }) };
  });
}

/** Faults are spread over the work's progress, not over time, so that each lands in running work. Gives the seconds. */
export async function workThrough(workload, fleet, faults) {
  const tasks = workload.jobs.length;
  const startMs = performance.now();
  for (const [index, fault] of faults.entries()) {
    const jobs = (tasks * (index + 1)) / (faults.length + 1);
    await workload.submitUpTo(jobs + TASKS_AHEAD, fleet.stack, fleet.bus);
    await fleet.waitUntil(`fault ${index + 1} is due`, () => workload.turnsAsked() >= jobs * TURNS_PER_JOB);
    await fault();
  }
  await workload.submitUpTo(tasks, fleet.stack, fleet.bus);
  await fleet.waitForAllToRest();
  return Math.round((performance.now() - startMs) / 1000);
}

export async function workThroughKills({ tasks, rounds }) {
  const seed = Number(process.env.CHAOS_SEED ?? 1);
  const workload = await makeWorkload({ tasks, maxAgents: 3 });
  const nats = await startNats();
  const fleet = await startFleet(workload, nats);
  const kills = planKills(seed, rounds).map(({ victim, which, delayMs, downMs }) => async () => {
    await sleep(delayMs);
    if (victim === "nats") await nats.kill().then(() => sleep(downMs).then(nats.restart));
    else await fleet.killAndRestart(victim, which);
  });
  const seconds = await workThrough(workload, fleet, kills);
  const takeovers = fleet.takeovers();
  const figures = await expectNothingLostOrRepeated(workload, fleet);
  expect(takeovers, "tasks that a kill interrupted").toBeGreaterThan(0);
  console.log(JSON.stringify({ seed, kills: kills.length, takeovers, ...figures, seconds }));
}
