import { expect, it } from "vitest";
import { getTask } from "#shared/store/tasks.js";
import { held, inOrder, write } from "../support/model.js";
import { until } from "../support/wait.js";
import { expectOfferedOnce } from "./invariants.js";
import { worktreesOf } from "./leftovers.js";
import { makeScene } from "./scene.js";
import { scriptFor } from "./workload.js";

it("takes over a frozen executor's task within 20 s, and lets it write nothing when it thaws", async () => {
  const [first, second, last] = scriptFor("job-1");
  const [stale, fresh] = [held(write("notes/stale", "too late\n")), held(second)];
  const script = [first, inOrder(stale, fresh), last];
  const { stack, bus, model, repo, submit, rested } = await makeScene({ script });
  const { executor: frozen } = await stack.startAll(["planner", "verifier", "executor"]);
  const id = await submit("job-1");
  await until("the agent asks for its second turn", () => model.requests.length === 2);
  await stack.start("executor");

  frozen.signal("SIGSTOP");
  const frozenAtMs = performance.now();
  await until("another executor has claimed it", async () => (await getTask(bus, id)).fence > 2);
  const takeoverMs = Math.round(performance.now() - frozenAtMs);
  console.log(JSON.stringify({ takeoverMs }));
  expect(takeoverMs).toBeLessThan(20_000);
  await until("the other asks for the same turn", () => model.requests.length === 3);
  const before = await getTask(bus, id);

  stale.release();
  expect(worktreesOf(frozen)).toHaveLength(1);
  frozen.signal("SIGCONT");
  await until("the thawed executor has dropped the task", () => worktreesOf(frozen).length === 0);
  expect(await frozen.stop()).toBe(0);
  expect(await getTask(bus, id)).toEqual(before);

  fresh.release();
  const task = await rested(id);
  expectOfferedOnce(repo, task);
  expect(repo.remote("diff", "--name-only", "main", task.branch)).toBe("notes/job-1");
  expect(model.requests.map(({ position }) => position)).toEqual([0, 1, 1, 2]);
  expect((await stack.cli(["logs", id])).stdout).not.toContain("notes/stale");
});
