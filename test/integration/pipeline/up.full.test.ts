import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, say, startModel, write } from "../../support/model.js";
import { fixes, projects } from "../../support/patches/projects.js";
import { descendantsOf, isAlive } from "../../support/process.js";
import { makeRepo } from "../../support/repo.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { install } from "./installation.js";

const PLAN = `goal = "Publish"
steps = [{ id = "publish", tier = "destructive", action = { type = "shell", command = "echo published" } }]`;

test("under up, a bare publish starts the chain, a person's tasks end as they should, and Ctrl-C ends it all", async () => {
  const repo = makeRepo({ ...projects.node.files, ...fixes.node });
  const model = await startModel(({ prompt }) => {
    if (prompt.includes("Take your time")) return [bash("sleep 600")];
    if (prompt.includes("Write a readme")) return [write("README.md", "# calc\n"), say("Wrote it.")];
    return [write("src/calc.js", fixes.node["src/calc.js"])];
  });
  // With no poll to come, only the signal can make it look at the new commit.
  const stack = await install({
    repos: [{ url: repo.url, test: "node --test", poll: "1d" }],
    providers: [model.provider()],
  });
  const up = await stack.up();
  await until("the head is green", async () => (await stack.json("status")).repos[0].checks[0]?.outcome === "pass");
  expect(await stack.json("status")).toMatchObject({ missing_services: [], queue: { queued: 0 } });

  repo.commit(projects.node.files, "Break add");
  (await stack.connect()).nats.publish("nightkeep.signal.check_failed", '{"key":"e2e","summary":"sums are off"}');
  await until("the fix is offered", async () => (await stack.json("tasks"))[0]?.state === "offered");
  const [fix, ...others] = await stack.json("tasks");
  expect([repo.offers(), others]).toEqual([[fix.branch], []]);
  expect(await stack.json("signals")).toContainEqual(expect.objectContaining({ key: "e2e", tasks: [fix.id] }));

  const readme = await stack.cli(["run", "Write a readme", "--wait"]);
  expect([readme.code, readme.stdout]).toEqual([0, expect.stringMatching(/is offered.*still red: test.*1 tool call/s)]);

  writeFiles(stack.home, { "plan.toml": PLAN });
  const asking = await stack.cli(["run", "--plan", "plan.toml", "--wait"]);
  expect(asking.code).toBe(3);
  const approved = await stack.json("approve", /nightkeep approve (\S+)/.exec(asking.stdout)[1]);
  expect(await stack.cli(["logs", "-f", approved.id])).toMatchObject({
    stdout: expect.stringMatching(/output +published/),
    stderr: expect.stringContaining("is done"),
  });

  await stack.json("run", "Take your time");
  await until("its command runs", () => descendantsOf(up.pid).some(({ command }) => command === "sleep 600"));
  const pids = descendantsOf(up.pid).map(({ pid }) => pid);
  expect(await up.kill("SIGINT")).toBe(0);
  await until("nothing is left", () => !pids.some(isAlive));
  expect(up.stderr).not.toMatch(/warning:|error:/);
});

test("an interrupted demo exits 1, and leaves no process and no file", async () => {
  const temporary = scratch();
  const run = (await install({}, { TMPDIR: temporary })).spawnCli(["demo"]);
  await run.until("the story has begun", () => run.stdout.includes("A check is red"));
  const pids = descendantsOf(run.pid).map(({ pid }) => pid);
  expect([await run.kill("SIGINT"), run.stdout]).toEqual([1, expect.stringContaining("interrupted")]);
  await until("nothing is left", () => !pids.some(isAlive));
  expect(readdirSync(temporary)).toEqual([]);
});
