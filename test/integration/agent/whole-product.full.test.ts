import { dirname } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { getTask } from "#shared/store/tasks.js";
import { CLI_FOLDER, CLIS } from "../../support/agent-clis.js";
import { REAL_KEY } from "../../support/meter.js";
import { FIXED_INDEX, makeMinimist } from "../../support/minimist.js";
import { refuse, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { makeStack } from "../../support/stack.js";
import { until } from "../../support/wait.js";

const env = { PATH: `${CLI_FOLDER}:${process.env.PATH}`, KEY: REAL_KEY };
const planner = { observer: false };

test.each(CLIS)("$preset mends minimist through the gateway, and its branch is verified", async (cli) => {
  const { preset, api, model: name, shell } = cli;
  const repo = makeMinimist();
  const mend = shell(`echo ${Buffer.from(FIXED_INDEX).toString("base64")} | base64 -d > index.js`);
  const model = await startModel([mend, shell("npm test 2>&1 | tail -6"), say("Mended the parser.")]);
  const providers = [model.provider({ api, models: [name], api_key_env: "KEY" })];
  const agents = { [preset]: { preset, types: ["code"] } };
  const stack = await makeStack({ config: stringify({ ...repo.settings, providers, agents, planner }), env });
  expect((await stack.cli(["up", "--once"])).code).toBe(0);

  const [task, ...others] = await stack.json("tasks");
  expect([task, others]).toMatchObject([{ state: "offered", usage: { tool_calls: 2, ...model.reported() } }, []]);
  expect(repo.offers()).toEqual([task.branch]);
  expect(repo.remote("diff", "--name-only", "main", task.branch)).toBe("index.js");
  expect(repo.remote("show", `${task.branch}:index.js`)).toBe(FIXED_INDEX.trimEnd());
  expect((await stack.cli(["logs", task.id])).stdout).toMatch(/npm test.*pass +148.*Mended the parser/s);
});

test("a 429 parks the task although its agent exits 0: other executors wait too, and it resumes with its changes", async () => {
  const { preset, api, model: name, shell } = CLIS.find((cli) => cli.preset === "claude");
  const repo = makeRepo({ "a.txt": "one\n" });
  const model = await startModel([shell("echo two >> a.txt"), refuse(429, { retryAfter: 3600 })]);
  // The real program, behind a wrapper that hides its failure.
  const command = [
    "sh",
    "-c",
    `${CLI_FOLDER}/${preset} --print --bare --dangerously-skip-permissions --model {model}; exit 0`,
  ];
  const config = stringify({
    repos: [{ name: "app", url: repo.url, test: "true" }],
    providers: [model.provider({ api, models: [name], api_key_env: "KEY" })],
    agents: { wrapped: { command, types: ["code"] } },
    sandbox: { mounts: [dirname(CLI_FOLDER)] },
    planner,
  });
  const now = Date.parse("2026-05-11T12:00Z");
  const stack = await makeStack({ config, env, now });
  const bus = await stack.connect();
  const reaches = (state, { id }) =>
    until(`${id} is ${state}`, () => getTask(bus, id).then((task) => task.state === state && task));
  const { executor } = await stack.startAll(["planner", "executor", "verifier"]);

  const first = await stack.json("run", "Add a line");
  const parked = { waiting_for: "provider", wake_at: "2026-05-11T13:00:00.000Z" };
  expect(await reaches("waiting", first)).toMatchObject({ ...parked, attempts: 1, usage: { tool_calls: 1 } });
  await executor.kill("SIGTERM");
  await stack.start("executor");
  const second = await stack.json("run", "Add another");
  expect(await reaches("waiting", second)).toMatchObject({ ...parked, attempts: 0 });
  expect(model.requests).toHaveLength(2);

  model.play(({ prompt }) => (prompt.includes("was interrupted") ? [] : [shell("echo three >> a.txt")]));
  stack.clock.advance(3_600_000);
  const offered = await reaches("offered", first);
  expect(offered).toMatchObject({ attempts: 1, usage: { tool_calls: 1 } });
  expect(repo.remote("show", `${offered.branch}:a.txt`)).toBe("one\ntwo");
  expect((await reaches("offered", second)).attempts).toBe(1);
});
