import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { listen } from "#shared/runtime/http-front.js";
import { bash, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { until } from "../../support/wait.js";
import { entryOf, GREEN, makeKeep } from "./keep.js";

it("waits out a registry that is down at each stage, and pays for the work once", async () => {
  let isUp = false;
  const registry = createServer((_request, response) => response.writeHead(isUp ? 200 : 503).end());
  const port = await listen(registry, "127.0.0.1", 0);
  onTestFinished(() => void registry.close());
  const repo = makeRepo(GREEN);
  function breakRegistry() {
    isUp = false;
    rmSync(join(stack.data, "cache", "sandbox"), { recursive: true });
  }
  const model = await startModel(() => {
    if (model.requests.length > 1) breakRegistry();
    return model.requests.length > 1 ? say("Done.") : bash("echo '# Sums.' >> calc.sh");
  });
  const setup = `curl -fsS http://127.0.0.1:${port}/`;
  const { stack, tasksOf, reaches, noticesOf } = await makeKeep({
    repos: [entryOf(repo, { setup })],
    providers: [model.provider()],
  });
  async function waitsIn(stage) {
    await until(`it waits in ${stage}`, async () => {
      const [task] = await tasksOf(repo);
      expect(task.state).not.toBe("failed");
      return task.stage === stage && task.setbacks > 1 && task.reason.includes("503");
    });
    isUp = true;
  }

  await stack.cli(["run", "Describe calc.sh"]);
  const start = (name) => stack.start(name, { data: stack.data });
  await Promise.all(["planner", "verifier"].map(start));
  await waitsIn("baseline");
  await until("the baseline is taken", async () => (await tasksOf(repo))[0].stage === "execute");
  breakRegistry();
  await start("executor");
  await waitsIn("execute");
  await waitsIn("verify");

  expect(await reaches(repo, "offered")).toMatchObject({ attempts: 1 });
  expect(model.requests).toHaveLength(2);
  expect((await noticesOf(repo)).filter(({ title }) => title.includes("wait to be verified"))).toHaveLength(1);
});
