import { expect } from "vitest";
import { readLedger } from "#shared/budget/ledger.js";
import { latestDeadLetters } from "#shared/bus/dead-letters.js";
import { processesUsing, worktreesOf } from "./leftovers.js";
import { jobIn, NOTE, TURNS_PER_JOB } from "./workload.js";

const PATIENCE = { timeout: 120_000, interval: 200 };

export function expectOfferedOnce(repo, task) {
  expect(task, task.reason).toMatchObject({ state: "offered", attempts: 1, branch: `nightkeep/${task.id}` });
  expect(task.history.filter(({ kind }) => kind === "offered")).toHaveLength(1);
  expect(repo.updatesOf(task.branch)).toEqual([task.offer.commit]);
  expect(repo.remote("show", `${task.branch}:notes/${jobIn(task.goal)}`)).toBe(NOTE);
}

/**
 * A turn is finished once its reply is stored. So a conversation never goes back, and asks for a turn again only in
 * a later run, after the one that asked first was cut short. Whatever was asked for is in the task's usage.
 */
function expectTurnsPaidOnce(task, requests) {
  const asked = requests.map(({ position, fence }) => ({ position, fence }));
  const trace = `${task.id}: ${JSON.stringify(asked)}`;
  const positions = asked.map(({ position }) => position);
  expect(positions, trace).toEqual(positions.toSorted());
  expect(new Set(positions).size, trace).toBe(TURNS_PER_JOB);
  expect(new Set(asked.map((each) => JSON.stringify(each))).size, trace).toBe(asked.length);
  const reported = requests.reduce((sum, { usage }) => sum + usage.output, 0);
  expect(task.usage.output_tokens, trace).toBeGreaterThanOrEqual(reported);
}

/** As the model server sees it, an agent runs from its first request under one fence to the end of its last. */
function mostAgentsAtOnce(requests) {
  const runs = new Map();
  for (const { job, fence, startMs, endMs } of requests) {
    const run = `${job} ${fence}`;
    runs.set(run, { startMs: runs.get(run)?.startMs ?? startMs, endMs });
  }
  const spans = [...runs.values()];
  return Math.max(...spans.map(({ startMs: at }) => spans.filter((run) => run.startMs <= at && at < run.endMs).length));
}

/** Checks all that must hold once the work is over, and gives the figures to report. */
export async function expectNothingLostOrRepeated(workload, fleet) {
  const { jobs, repos, model, maxAgents } = workload;
  const tasks = [...fleet.tasks.values()];
  expect(tasks.map(({ goal }) => jobIn(goal)).sort()).toEqual(jobs.map(({ name }) => name).sort());
  for (const task of tasks) {
    const job = jobs.find(({ name }) => name === jobIn(task.goal));
    expectOfferedOnce(job.repo, task);
    expectTurnsPaidOnce(
      task,
      model.requests.filter((request) => request.job === job.name),
    );
  }
  expect(repos.flatMap((repo) => repo.offers()).sort()).toEqual(tasks.map(({ branch }) => branch).sort());
  const mostAgents = mostAgentsAtOnce(model.requests);
  expect(mostAgents).toBeLessThanOrEqual(maxAgents);
  expect(await latestDeadLetters(fleet.bus, 5)).toEqual([]);

  await expect.poll(async () => (await readLedger(fleet.bus)).reservations, PATIENCE).toEqual({});
  await Promise.all(fleet.copies.map((copy) => copy.ready()));
  await expect.poll(() => fleet.copies.flatMap(worktreesOf), PATIENCE).toEqual([]);
  expect(await Promise.all(fleet.copies.map((copy) => copy.stop()))).toEqual(fleet.copies.map(() => 0));
  await expect.poll(() => processesUsing(fleet.stack.home), PATIENCE).toEqual([]);
  return { offered: tasks.length, mostAgents, turns: workload.turnsAsked(), requests: model.requests.length };
}
