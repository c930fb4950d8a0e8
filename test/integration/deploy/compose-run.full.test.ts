import { dirname, join } from "node:path";
import { stringify } from "smol-toml";
import { expect, it } from "vitest";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { openBus } from "../../support/bus.js";
import { say, startModel, write } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { scratch } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { composeProject, giveToContainers } from "./containers.js";

const STORE = "/var/lib/nats-store";
const FIXED = "export const add = (a, b) => a + b;\n";
const FILES = {
  "package.json": '{ "type": "module", "scripts": { "test": "node --test" } }\n',
  "add.js": "export const add = (a, b) => a - b;\n",
  "add.test.js": `import assert from "node:assert";
import test from "node:test";
import { add } from "./add.js";
test("adds", () => assert.equal(add(1, 2), 3));
`,
};

function ownersRepo() {
  const repo = makeRepo(FILES);
  giveToContainers(dirname(repo.url));
  return repo;
}

async function composeUp(files, names, backup = undefined) {
  const project = await composeProject(files);
  const prepare = await project.start("prepare");
  expect(await prepare.exited, prepare.stderr).toBe(0);
  if (backup) expect(await prepare.exec("tar", "-C", STORE, "-xzf", backup)).toMatchObject({ code: 0 });
  const started = [];
  for (const name of ["nats", ...names]) started.push(await project.start(name));
  for (const each of started) await each.until("it is healthy", each.isHealthy);
  return {
    ...project,
    prepare,
    nats: started[0],
    services: started.slice(1),
    console: started[1 + names.indexOf("console")],
  };
}

it("starts with no config, says what to do next, and writes a config when asked", async () => {
  const { prepare, services, console } = await composeUp({}, SERVICE_NAMES);
  expect(prepare.stdout).toContain("docker compose run --rm init");
  for (const service of services) await service.until("it advises", () => service.stdout.includes("run --rm init"));
  expect(await (await fetch(console.url)).text()).toContain("There is no config file");
  expect(await console.exec("nightkeep", "tasks", "--json")).toMatchObject({ code: 0, stdout: "[]\n" });

  const init = await console.exec("nightkeep", "init", ownersRepo().url);
  expect(init).toMatchObject({ code: 0, stderr: expect.stringContaining("docker compose exec -T console tar") });
  expect((await console.exec("cat", "/data/init/nightkeep.toml")).stdout).toContain('test = "npm test"');
  expect((await console.exec("ls", "/data/init/.nightkeep/skills")).stdout).toBe("todo-review\n");
});

it("turns a red repo into a verified branch, with three executors on one volume", async () => {
  const repo = ownersRepo();
  const model = await startModel([write("add.js", FIXED), say("It adds now.")]);
  const providers = [model.provider({ api_key_env: "OPENAI_API_KEY" })];
  const config = stringify({ repos: [{ url: repo.url, test: "npm test" }], providers, planner: { observer: false } });
  const files = { "nightkeep.toml": config, ".env": "OPENAI_API_KEY=made-up-key\n" };
  const { console, natsUrl, services } = await composeUp(files, [...SERVICE_NAMES, "executor", "executor"]);
  const nightkeep = async (...args) => JSON.parse((await console.exec("nightkeep", "--json", ...args)).stdout);
  for (const service of services) await service.until("it is ready", () => service.stdout.includes('"ready"'));

  const task = await until("a task is over", async () =>
    (await nightkeep("tasks")).find(({ state }) => /offered|failed/.test(state)),
  );
  expect(task, task.reason).toMatchObject({ state: "offered", source: "rule" });
  expect((await console.exec("git", "-C", repo.url, "show", `${task.branch}:add.js`)).stdout).toBe(FIXED);
  expect(model.requests[0].headers.authorization).toBe("Bearer made-up-key");
  expect((await console.exec("nightkeep", "diff", task.id)).stdout).toContain(`+${FIXED}`);
  expect((await nightkeep("status")).services.filter(({ service }) => service === "executor")).toHaveLength(3);
  expect(await nightkeep("doctor")).toMatchObject({ ok: true });

  const token = (await console.exec("cat", "/data/dashboard-token")).stdout;
  const ask = async (headers) => (await fetch(`${console.url}/api/tasks`, { headers })).status;
  expect([await ask({}), await ask({ authorization: `Bearer ${token}` })]).toEqual([401, 200]);
  await expect(openBus({ env: { NATS_URL: natsUrl } })).rejects.toThrow(/refused the login/);
  const { NATS_TOKEN } = await nightkeep("env");
  expect((await openBus({ env: { NATS_URL: natsUrl, NATS_TOKEN } })).connected).toBe(true);

  const metrics = async () =>
    (await Promise.all(services.map(async ({ url }) => (await fetch(`${url}/metrics`)).text()))).join("");
  const wanted = [
    "queue_depth",
    "queue_age_seconds",
    "tasks",
    "step_duration_seconds_count",
    "tokens_total",
    "usd_total",
    "gates_total",
    "dead_letters",
    "signals_total",
  ];
  for (const name of wanted)
    await expect.poll(metrics, { timeout: 120_000 }).toMatch(new RegExp(`^nightkeep_${name}\\b`, "m"));
  expect(await Promise.all(services.map((service) => service.stop()))).toEqual(services.map(() => 0));
});

it("restores a backup into new volumes, with every record, and goes on with the task that was waiting", async () => {
  const repo = ownersRepo();
  const plan = stringify({
    goal: "Add a note",
    steps: [
      { id: "write", action: { type: "shell", command: "echo kept > note.txt" } },
      { id: "look", depends_on: ["write"], action: { type: "review", artifact: "diff" } },
    ],
  });
  const files = {
    "nightkeep.toml": stringify({ repos: [{ url: repo.url, test: "true" }] }),
    ".nightkeep/plan.toml": plan,
    ".env": "NIGHTKEEP_CONSOLE_PORT=8800\n",
  };
  const names = ["console", "executor", "verifier"];
  const json = async ({ console }, ...args) => JSON.parse((await console.exec("nightkeep", "--json", ...args)).stdout);
  const before = await composeUp(files, names);
  expect(before.prepare.stdout).toContain("http://127.0.0.1:8800\n");
  const { id, waiting_for } = await json(before, "run", "--wait", "--plan", "/config/.nightkeep/plan.toml");
  expect(waiting_for).toBe("approval");
  await Promise.all(before.services.map((service) => service.stop()));
  const records = (project) =>
    Promise.all([["show", id], ["logs", id], ["audit"]].map((args) => json(project, ...args)));
  const stored = await records(before);
  await before.nats.stop();
  const backup = join(scratch(), "state.tgz");
  giveToContainers(dirname(backup));
  expect(await before.prepare.exec("tar", "-C", STORE, "-czf", backup, ".")).toMatchObject({ code: 0 });

  const after = await composeUp(files, names, backup);
  expect(await records(after)).toEqual(stored);
  await json(after, "approve", id);
  const { branch } = await until("it is offered", async () =>
    (await json(after, "tasks")).find(({ state }) => state === "offered"),
  );
  expect((await after.console.exec("git", "-C", repo.url, "show", `${branch}:note.txt`)).stdout).toBe("kept\n");
});
