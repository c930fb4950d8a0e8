import { expect, test } from "vitest";
import { held, inOrder, refuse, say, startModel, write } from "../../support/model.js";
import { freePort } from "../../support/nats.js";
import { fixes, projects } from "../../support/patches/projects.js";
import { descendantsOf, isAlive } from "../../support/process.js";
import { makeRepo } from "../../support/repo.js";
import { scratch } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { install } from "./installation.js";
import { fixMinimist } from "./minimist-job.js";

const FIX = write("src/calc.js", fixes.node["src/calc.js"]);

async function redRepo(script, provider = {}, env = {}) {
  const repo = makeRepo(projects.node.files);
  const model = await startModel(script);
  const stack = await install(
    { repos: [{ url: repo.url, test: "node --test" }], providers: [model.provider(provider)] },
    env,
  );
  return { repo, model, stack };
}

test.for(["openai-responses", "anthropic"])("the minimist bug becomes a verified branch through %s", async (api) => {
  expect((await fixMinimist(api)).task.state).toBe("offered");
});

test("a short rate limit is waited for, a second run asks no model, and a third sees the merge", async () => {
  const { repo, model, stack } = await redRepo([inOrder(refuse(429, { retryAfter: 2 }), FIX), say("Fixed.")]);
  const [task] = (await stack.once(0)).offered;
  expect(task.attempts).toBe(1);
  const requests = model.requests.length;
  expect((await stack.once(0)).offered).toEqual([task]);
  expect(model.requests).toHaveLength(requests);
  repo.commit(fixes.node, "Squash the offer");
  expect(await stack.once(0)).toMatchObject({ offered: [], merged: [{ id: task.id }] });
});

test("an unreachable repo exits 1 with the cause and the remedy", async () => {
  const stack = await install({ repos: [{ name: "gone", url: `${scratch()}/gone.git`, test: "true" }] });
  const { code, stdout } = await stack.cli(["up", "--once"]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/Trouble \(1\)\s+gone cannot be reached.*gone\.git.*url/s)]);
});

test("an unreachable provider exits 1 with the cause and the remedy, and the next run finishes the task", async () => {
  const { model, stack } = await redRepo([FIX], { base_url: `http://127.0.0.1:${await freePort()}/v1` });
  const [task] = (await stack.once(1)).on_hold;
  expect(task).toMatchObject({ waiting_for: "provider", reason: expect.stringMatching(/cannot be reached.*base_url/) });
  stack.reconfigure({ providers: [model.provider()] });
  expect(await stack.once(0)).toMatchObject({ offered: [{ id: task.id, attempts: 1 }], troubles: [] });
});

test("a missing key exits 3, and the run that has it goes on", async () => {
  const { stack } = await redRepo([FIX], { api_key_env: "MODEL_KEY" });
  expect((await stack.once(3)).troubles).toMatchObject([{ body: expect.stringContaining("MODEL_KEY is not set") }]);
  expect((await stack.once(0, { env: { MODEL_KEY: "made-up-key" } })).offered).toHaveLength(1);
});

test("a task that fails makes only that run exit 1, after its task_failed is decided", async () => {
  const { repo, stack } = await redRepo([say("Done.")]);
  expect((await stack.once(1)).failed).toMatchObject([{ attempts: 2 }]);
  expect((await stack.json("signals"))[0].kind).toBe("task_failed");
  expect((await stack.once(0)).failed).toEqual([]);
  expect(repo.offers()).toEqual([]);
});

test("observe mode ends with the task planned and no model asked, and a pause asks for a person", async () => {
  const { model, stack } = await redRepo([FIX]);
  stack.reconfigure({ mode: "observe" });
  expect((await stack.once(0)).on_hold).toMatchObject([{ reason: expect.stringContaining("observe") }]);
  stack.reconfigure({});
  await stack.json("pause");
  expect((await stack.once(3)).on_hold).toMatchObject([{ reason: expect.stringContaining("nightkeep resume") }]);
  expect(model.requests).toEqual([]);
});

test("Ctrl-C in the middle of a task leaves no process, and the next run finishes it in the same attempt", async () => {
  const reply = held(say("Fixed."));
  const { model, stack } = await redRepo([FIX, reply]);
  const run = stack.spawnCli(["up", "--once"]);
  await run.until("the agent has edited", () => model.requests.length === 2);
  const pids = descendantsOf(run.pid).map(({ pid }) => pid);
  expect(await run.kill("SIGINT")).toBe(1);
  await until("nothing is left", () => !pids.some(isAlive));
  reply.release();
  expect((await stack.once(0)).offered).toMatchObject([{ attempts: 1, usage: { tool_calls: 1 } }]);
});
