import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { getTask } from "#shared/store/tasks.js";
import { until } from "../support/wait.js";
import { expectOfferedOnce } from "./invariants.js";
import { makeScene } from "./scene.js";
import { makeNotesRepo, TURNS_PER_JOB } from "./workload.js";

/** A remote whose first push stops in this hook until it is let go, and then fails it. */
function stallingIn(hook) {
  const repo = makeNotesRepo(hook);
  const script = `#!/bin/sh
[ ! -e reached ] || exit 0
touch reached
while [ -e reached ] && [ ! -e released ]; do sleep 0.1; done
exit 1`;
  writeFileSync(join(repo.url, "hooks", hook), script, { mode: 0o755 });
  const file = (name) => join(repo.url, name);
  return { ...repo, isReached: () => existsSync(file("reached")), release: () => writeFileSync(file("released"), "") };
}

it("offers exactly once when the verifier dies just before its push lands, or just after", async () => {
  const repos = [stallingIn("pre-receive"), stallingIn("post-receive")];
  const settings = { limits: { max_concurrent_checks: 2 } };
  const { stack, bus, model, submit, rested } = await makeScene({ repos, settings });
  const { verifier } = await stack.startAll(["planner", "executor", "verifier"]);
  const ids = [await submit("job-0", repos[0]), await submit("job-1", repos[1])];
  await until("both pushes are under way", () => repos.every((repo) => repo.isReached()));
  await verifier.kill();
  for (const repo of repos) repo.release();
  expect(repos.map((repo) => repo.offers().length)).toEqual([0, 1]);
  const interrupted = await Promise.all(ids.map((id) => getTask(bus, id)));
  expect(interrupted.map(({ state }) => state)).toEqual(["verifying", "verifying"]);

  // A fresh data folder: the successor has nothing but what NATS holds.
  await stack.start("verifier");
  for (const [index, id] of ids.entries()) {
    const task = await rested(id);
    expectOfferedOnce(repos[index], task);
    expect(task.offer.commit).toBe(interrupted[index].offer.commit);
  }
  expect(model.requests).toHaveLength(2 * TURNS_PER_JOB);
});
