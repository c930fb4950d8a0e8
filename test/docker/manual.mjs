// Follows docs/operations.md on a real Docker engine, with the files of the last commit.
import assert from "node:assert/strict";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { blocksOf, openServer, until } from "./server.mjs";

const RELEASE = "920a359";
const PLAN = `goal = "Add a note"
[[steps]]
id = "write"
action = { type = "shell", command = "echo kept > note.txt" }
[[steps]]
id = "look"
depends_on = ["write"]
action = { type = "review", artifact = "diff" }
`;

async function taskWhere({ api }, what, holds) {
  return until(what, async () => {
    const tasks = await api("/api/tasks").catch(() => []);
    assert.deepEqual(
      tasks.filter(({ state }) => state === "failed"),
      [],
    );
    return tasks.find(holds);
  });
}

/** Leaves a task half done, waiting for a person. */
function startPlan(server) {
  writeFileSync(join(server.folder, "plan.toml"), PLAN);
  server.follow(blocksOf("Commands")[0].replace(/.*logs -f.*\n/, ""));
  return taskWhere(
    server,
    "the plan waits",
    ({ goal, waiting_for }) => goal === "Add a note" && waiting_for === "approval",
  );
}

async function finishPlan(server, { id }) {
  server.nightkeep(`approve ${id}`);
  const { branch } = await taskWhere(
    server,
    "the plan is offered",
    (task) => task.id === id && task.state === "offered",
  );
  assert.equal(server.fileOn(branch, "note.txt"), "kept\n");
}

async function firstInstall(server) {
  const { sh, follow, api, folder } = server;
  const [start, look, recreate] = blocksOf("Start");
  sh("docker compose up -d");
  assert.match(sh("docker compose logs prepare"), /docker compose run --rm init/);
  assert.ok(statSync(join(folder, "nightkeep.toml")).isDirectory());
  const said = follow(start.replace(/docker compose up -d\n$/, recreate));
  assert.match(said, /Wrote nightkeep\.toml[\s\S]*docker compose run --rm tools nightkeep doctor/);
  assert.equal(statSync(join(folder, "nightkeep.toml")).uid, process.getuid());
  await server.untilReady();

  const fix = await taskWhere(server, "the fix is offered", ({ state }) => state === "offered");
  assert.equal(server.fileOn(fix.branch, "add.js"), "export const add = (a, b) => a + b;\n");
  const findings = follow(look);
  console.log(findings);
  assert.match(findings, /ok +provider openai[\s\S]*Ready\. Start with `docker compose up/);

  follow(blocksOf("Commands")[1]);
  await until("the signal is listed", async () =>
    JSON.stringify(await api("/api/signals")).includes("login test times out"),
  );

  follow(blocksOf("Scaling")[0]);
  const executors = async () => (await api("/api/status")).services.filter(({ service }) => service === "executor");
  await until("two executors run", async () => (await executors()).length === 2);
  const waiting = await startPlan(server);
  await until("every container is healthy", () => !/unhealthy|starting|Restarting/.test(sh("docker compose ps")));

  const records = () => Promise.all([fix, waiting].map(({ id }) => api(`/api/tasks/${id}`)));
  const stored = await records();
  const [backUp, restore] = blocksOf("Backup and restore");
  for (const commands of ["docker compose restart", "docker compose down\ndocker compose up -d", backUp + restore]) {
    follow(commands);
    await server.untilReady();
    assert.deepEqual(await records(), stored);
  }
  await finishPlan(server, waiting);

  sh("docker compose run --rm add /srv/git/second.git");
  follow(recreate);
  await taskWhere(server, "the added repo is mended", ({ repo, state }) => repo === "second" && state === "offered");
}

async function upgrade(server) {
  const { sh, follow, api, folder } = server;
  writeFileSync(join(folder, "nightkeep.toml"), '[[repos]]\nurl = "/srv/git/app.git"\ntest = "true"\n');
  // The release has no time-out factor, so a slow host cannot start all of its services at once.
  sh("docker compose up -d console");
  await server.untilReady();
  sh("docker compose up -d executor");
  const waiting = await startPlan(server);
  server.takeImagesOf("HEAD");
  follow(blocksOf("Upgrades")[0]);
  await server.untilReady();
  assert.equal((await api(`/api/tasks/${waiting.id}`)).waiting_for, "approval");
  await finishPlan(server, waiting);
}

for (const [trial, commit] of [
  [firstInstall, "HEAD"],
  [upgrade, RELEASE],
]) {
  const server = openServer(`nightkeep-test-${trial.name.toLowerCase()}`, commit);
  try {
    await trial(server);
    console.log(`ok: ${trial.name}`);
  } catch (error) {
    console.error(`failed: ${trial.name}`, error);
    process.exitCode = 1;
    server.showLogs();
  } finally {
    server.close();
  }
}
