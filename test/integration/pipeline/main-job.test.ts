import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { scratch } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";
import { fixMinimist } from "./minimist-job.js";

test("up --once turns the minimist bug into a verified branch, and the commands tell how", async () => {
  const { stack, task, repo } = await fixMinimist("openai-chat");
  const [tasks, signals, shown, logs, diff] = await Promise.all([
    stack.json("tasks"),
    stack.json("signals"),
    stack.cli(["show", task.id]),
    stack.cli(["logs", task.id]),
    stack.cli(["diff", task.id]),
  ]);
  expect(tasks).toEqual([task]);
  expect(signals).toMatchObject([{ kind: "check_failed", key: "test", outcome: "passed", tasks: [task.id] }]);
  expect(shown.stdout).toMatch(/pass +change.*pass +checks.*pass +same_judge.*pass +inventory.*Plan\n +goal = /s);
  expect(logs.stdout).toMatch(/calls read.*calls write.*calls bash +command: npm test.*# pass +148/s);
  expect(diff.stdout).toContain(repo.remote("diff", "main", task.branch).split("\n@@").at(-1));
});

test("the demo says that it is scripted, rejects the cheat, offers the fix and leaves nothing behind", async () => {
  const temporary = scratch();
  // A config and a server that the demo must not use.
  const stack = await makeStack({ nats: false, config: "broken", env: { TMPDIR: temporary, NATS_URL: "127.0.0.1:9" } });
  const { code, stdout, stderr } = await stack.cli(["demo"]);
  expect([code, stderr]).toEqual([0, ""]);
  expect(stdout).toMatch(
    /model is scripted.*rejected.*250\);.*fail +same_judge.*offered.*\+ .*item\.quantity.*nightkeep\/\w+/s,
  );
  expect([readdirSync(temporary), readdirSync(stack.home)]).toEqual([[], ["nightkeep.toml"]]);
});
