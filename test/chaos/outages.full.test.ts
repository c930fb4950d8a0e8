import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFailed, onTestFinished } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { BlobStore } from "#shared/bus/blobs.js";
import { connectBus, natsSettingsFrom } from "#shared/bus/connect.js";
import { latestAudit } from "#shared/store/audit.js";
import { openTroubles } from "#shared/store/notices.js";
import { getTask } from "#shared/store/tasks.js";
import { held, startModel } from "../support/model.js";
import { NEWEST_NATS, OLDEST_NATS } from "../support/nats.js";
import { descendantsOf, isAlive, startProgram } from "../support/process.js";
import { makeStack } from "../support/stack.js";
import { until } from "../support/wait.js";
import { expectOfferedOnce } from "./invariants.js";
import { makeScene } from "./scene.js";
import { startSilentRemote } from "./silent-remote.js";
import { configFor, makeNotesRepo, scriptFor, submitJob } from "./workload.js";

const DISK_BYTES = 40 * 2 ** 20;

/** `up` with its data folder on a small disk of its own, and a task whose agent waits for its second reply. */
async function midTaskOnSmallDisk(options) {
  const repo = makeNotesRepo("app");
  const [first, second, last] = scriptFor("job-1");
  const reply = held(second);
  const model = await startModel([first, reply, last]);
  const config = configFor([repo], model);
  const stack = await makeStack({ ...options, config, env: { MODEL_KEY: "made-up", ...options.env } });
  mkdirSync(stack.data);
  const confined = [
    "bwrap",
    "--die-with-parent",
    "--dev-bind",
    "/",
    "/",
    "--size",
    `${DISK_BYTES}`,
    "--tmpfs",
    stack.data,
  ];
  const argv = [process.execPath, packageFile("dist/services/cli/main.js"), "up", "--json", "--only"];
  const run = startProgram([...confined, ...argv, "executor,verifier,planner"], { env: stack.env, cwd: stack.home });
  onTestFailed(() => console.error(run.stderr.slice(-8000)));
  onTestFinished(() => run.kill());
  await run.until("all services are ready", () => run.stdout.endsWith("}\n"));
  const up = descendantsOf(run.pid)[0].pid;
  const disk = `/proc/${up}/root${stack.data}`;
  const variables = JSON.parse((await stack.cli(["--json", "env"], { env: { NIGHTKEEP_DATA: disk } })).stdout);
  const bus = await connectBus({ ...natsSettingsFrom(variables), name: "test", replicas: 1, wait: true });
  onTestFinished(() => bus.close());
  const { id } = await submitJob(stack, bus, config, "job-1", repo.name);
  await until("the agent asks for its second turn", () => model.requests.length === 2);
  const readiness = async () =>
    (await fetch(`http://127.0.0.1:${JSON.parse(run.stdout).ports.executor}/readyz`)).status;
  const fill = () => expect(() => writeFileSync(join(disk, "filler"), Buffer.alloc(DISK_BYTES))).toThrow("ENOSPC");

  async function expectToGoOnWithRoom() {
    rmSync(join(disk, "filler"));
    const task = await until("it is offered", async () => {
      const now = await getTask(bus, id);
      return ["offered", "failed"].includes(now.state) && now;
    });
    expectOfferedOnce(repo, task);
    await until("it is ready", async () => (await readiness()) === 200);
    await until("no trouble is left", async () => (await openTroubles(bus)).length === 0);
  }
  return { run, up, disk, bus, model, reply, readiness, fill, expectToGoOnWithRoom };
}

it("waits out a full disk with one trouble, gives up its caches first, and pays for no turn twice", async () => {
  const { disk, bus, model, reply, readiness, fill, expectToGoOnWithRoom } = await midTaskOnSmallDisk({});
  const caches = join(disk, "cache", "sandbox");
  mkdirSync(join(caches, "build-1"), { recursive: true });
  writeFileSync(join(caches, "build-1.lock"), "");
  fill();
  reply.release();
  await until("the owner is told", async () => (await openTroubles(bus)).length > 0);
  expect(await openTroubles(bus)).toMatchObject([{ title: "The disk is full" }]);
  expect(readdirSync(caches)).not.toContain("build-1");
  expect(await readiness()).toBe(503);
  await expectToGoOnWithRoom();
  expect(model.requests).toHaveLength(3);
});

it.for([OLDEST_NATS, NEWEST_NATS])("goes on by itself after its own NATS has met a full disk (%s)", async (server) => {
  const options = { nats: false, env: { NIGHTKEEP_NATS_SERVER: server } };
  const { run, up, disk, reply, readiness, fill, expectToGoOnWithRoom } = await midTaskOnSmallDisk(options);
  fill();
  reply.release();
  expect(await readiness()).toBe(503);
  await run.until("a service is stuck", () => /does not answer|refused a write/.test(run.stderr));
  await expectToGoOnWithRoom();

  if (server !== NEWEST_NATS) return;
  // A server that does not even hear the request to stop.
  process.kill(Number(readFileSync(join(disk, "nats", "server.pid"), "utf8")), "SIGSTOP");
  const processes = descendantsOf(up).map(({ pid }) => pid);
  process.kill(up, "SIGTERM");
  expect(await run.exited).toBe(0);
  await until("no process is left", () => !processes.some(isAlive));
});

it("stores again after its own NATS has restarted with less room than it holds", async () => {
  const { disk, bus, reply, readiness, expectToGoOnWithRoom } = await midTaskOnSmallDisk({ nats: false });
  await new BlobStore(bus, { name: "ballast" }).put("large", randomBytes(14 * 2 ** 20));
  writeFileSync(join(disk, "filler"), Buffer.alloc(12 * 2 ** 20));
  const pidOf = () => Number(readFileSync(join(disk, "nats", "server.pid"), "utf8"));
  const first = pidOf();
  process.kill(first, "SIGTERM");
  await until("it is ready on a new server", async () => pidOf() !== first && (await readiness()) === 200);
  reply.release();
  await expectToGoOnWithRoom();
});

it("restarts its own NATS when that has frozen", async () => {
  const stack = await makeStack({ nats: false, config: "" });
  const up = await stack.up(["--only", "filter"]);
  const frozen = Number(readFileSync(join(stack.data, "nats", "server.pid"), "utf8"));
  process.kill(frozen, "SIGSTOP");
  const readiness = async () => (await fetch(`http://127.0.0.1:${up.ports.filter}/readyz`)).status;
  expect(await readiness()).toBe(503);
  await up.until("it is ready again", async () => (await readiness()) === 200);
  expect([isAlive(frozen), await up.stop()]).toEqual([false, 0]);
});

it("offers a healthy repo's work while the remotes of others never answer", async () => {
  const silent = await startSilentRemote();
  const hung = silent.repos;
  const healthy = makeNotesRepo("app");
  const settings = { limits: { max_concurrent_agents: 1 } };
  const { stack, submit, rested } = await makeScene({ repos: [...hung, healthy], settings });
  for (const repo of [...hung, ...hung]) await submit("job-0", repo);
  const id = await submit("job-1", healthy);
  // Git then waits far longer than this test may run.
  const env = { NIGHTKEEP_TIMEOUT_FACTOR: "10" };
  await Promise.all(["signal-source", "planner", "executor", "verifier"].map((name) => stack.start(name, { env })));
  expectOfferedOnce(healthy, await rested(id));
  expect([silent.calls() >= hung.length, silent.hasGivenUp()]).toEqual([true, false]);
});

it("offers a healthy repo's work while the setup of another hangs", async () => {
  const [hung, healthy] = [makeNotesRepo("hung"), makeNotesRepo("app")];
  hung.entry = { ...hung.entry, setup: "sleep 1000" };
  const { stack, bus, submit, rested } = await makeScene({ repos: [hung, healthy] });
  await submit("job-0", hung);
  await stack.startAll(["planner", "executor", "verifier"]);
  await until("its setup runs", async () =>
    (await latestAudit(bus, 50)).some(({ detail }) => /sleep 1000/.test(detail)),
  );
  expectOfferedOnce(healthy, await rested(await submit("job-1", healthy)));
});
