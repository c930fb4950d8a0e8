import { once } from "node:events";
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { startNats } from "../../support/nats.js";
import { scratch } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";

const entry = packageFile("test/.build/test/integration/service/probe.entry.js");
const CONFIG = `
[[repos]]
url = "/nowhere/app.git"
[[providers]]
name = "main"
api = "openai-chat"
base_url = "http://127.0.0.1:9/v1"
api_key_env = "MODEL_KEY"
models = ["m"]
`;

async function probe({ env = {}, ...options } = {}) {
  const stack = await makeStack({ config: CONFIG, ...options });
  return { stack, service: stack.launch("probe", { entry, env }) };
}

const status = async (service, path) => (await service.fetch(path)).status;
const about = async (service) => (await service.fetch("/about")).json();
const metrics = async (service) => (await service.fetch("/metrics")).text();
const untilReadiness = (service, code) =>
  service.until(`/readyz is ${code}`, async () => (await status(service, "/readyz")) === code);
const logged = (service, text) => service.until(text, () => service.logs().find((line) => line.msg.includes(text)));

/** Crashes the actor, and waits for the next one or for the process to end. */
async function crash(service) {
  const { instance } = await about(service);
  await service.fetch("/crash").catch(() => {});
  const isReplaced = async () =>
    (await about(service)).instance !== instance && (await status(service, "/readyz")) === 200;
  await service.until("the actor is replaced", () => !service.isRunning || isReplaced().catch(() => false));
}

test("a service answers for its health, logs JSON lines, and drains on SIGTERM", async () => {
  const { service } = await probe();
  await service.ready();
  expect([await status(service, "/healthz"), await status(service, "/readyz")]).toEqual([200, 200]);
  expect(await service.stop()).toBe(0);
  expect(service.logs().map((line) => `${line.service}: ${line.msg}`)).toEqual(
    ["Starting", "Ready", "Drained", "Stopped"].map((message) => `planner: ${message}`),
  );
});

test("other requests stream to the actor and back", async () => {
  const { service } = await probe();
  await service.ready();
  const upload = request(`${await service.url()}/echo`, { method: "POST" });
  upload.write("before the end");
  const [response] = await once(upload, "response");
  expect(String((await once(response, "data"))[0])).toBe("before the end");
  upload.end();
  await once(response, "end");
});

test("metrics outlive the actor that recorded them, and too many crashes end the process", async () => {
  const { service } = await probe();
  await service.ready();
  await service.fetch("/count");
  await crash(service);
  expect((await metrics(service)).split("\n")).toEqual(
    expect.arrayContaining([
      'nightkeep_signals_total{outcome="passed"} 5000',
      'nightkeep_queue_depth{queue="executor"} 4',
      'nightkeep_step_duration_seconds_sum{action="a",outcome="done"} 4',
      'nightkeep_actor_restarts_total{actor="probe",reason="crashed"} 1',
      "nightkeep_ready 1",
    ]),
  );
  while (service.isRunning) await crash(service);
  expect(await service.exited).toBe(1);
  expect(service.logs().at(-1)).toMatchObject({ msg: "Exiting, because probe keeps failing", level: 60 });
});

test("no secret reaches the log, in a message, a field or a crash", async () => {
  const nats = await startNats({ token: "marker-nats" });
  const { service } = await probe({ nats, env: { MODEL_KEY: 'marker-"model"\\key', NIGHTKEEP_TOKEN: "marker-http" } });
  await service.ready();
  await service.fetch("/leak");
  await crash(service);
  expect(await logged(service, "key")).toMatchObject({
    msg: "key [redacted]",
    task: "t1",
    env: { NATS_TOKEN: "[redacted]" },
  });
  expect((await logged(service, "Restarting")).err.message).toBe("boom [redacted]");
  expect(service.stdout + service.stderr).not.toContain("marker");
});

test("a service waits for NATS, healthy but not ready, and an outage is no crash", async () => {
  const nats = await startNats();
  await nats.kill();
  const { service } = await probe({ nats });
  await logged(service, "Waiting for NATS");
  expect([await status(service, "/healthz"), await status(service, "/readyz")]).toEqual([200, 503]);
  await nats.restart();
  await service.ready();
  await nats.kill();
  await untilReadiness(service, 503);
  await service.fetch("/fail-in-outage");
  await logged(service, "NATS or the disk is away");
  await nats.restart();
  await untilReadiness(service, 200);
  expect((await metrics(service)).match(/restarts_total\{.*/g)).toEqual([
    'restarts_total{actor="probe",reason="interrupted"} 1',
  ]);
  await nats.kill();
  expect(await service.stop()).toBe(0);
});

test("copies on one volume get a folder each, and kill -9 frees it", async () => {
  const stack = await makeStack({ config: CONFIG });
  const options = { entry, data: stack.data };
  const first = await stack.start("probe", options);
  const second = await stack.start("probe", options);
  const third = await first.restart();
  expect([await about(second), await about(third)]).toMatchObject(
    ["1", "0"].map((copy) => ({ dataDir: join(stack.data, "planner", copy), cacheDir: join(stack.data, "cache") })),
  );
});

test("an injected clock reaches the actor and wakes its sleepers", async () => {
  const { stack, service } = await probe({ now: "2030-01-01T00:00Z", env: { PROBE_FAKE_CLOCK: "1" } });
  await service.ready();
  await service.fetch("/nap");
  expect((await about(service)).now).toBe(Date.UTC(2030, 0, 1));
  stack.clock.advance(3_600_000);
  await logged(service, "Woke");
});

test("with no config file, or the folder that Docker puts in its place, a service stays healthy and advises", async () => {
  const stack = await makeStack();
  for (const prepare of [() => {}, () => mkdirSync(stack.configFile)]) {
    prepare();
    const service = stack.launch("probe", { entry });
    await logged(service, "nightkeep init");
    expect(await status(service, "/healthz")).toBe(200);
    expect(await (await service.fetch("/readyz")).text()).toContain("nightkeep init");
    expect(await service.stop()).toBe(0);
  }
});

test.for([
  [
    "a bad config",
    () => ({ config: `${CONFIG}\n[limits]\nmax_atempts = 1` }),
    /nightkeep\.toml.*max_atempts.*max_attempts/s,
  ],
  [
    "a port in use",
    ({ port }) => ({ config: `${CONFIG}\n[http]\nport = ${port - 3}`, env: { NIGHTKEEP_HTTP_PORT: "" } }),
    /Port \d+ .* is in use.*http\.port/,
  ],
  ["a port that is no number", () => ({ env: { NIGHTKEEP_HTTP_PORT: "eighty" } }), /NIGHTKEEP_HTTP_PORT is "eighty"/],
  [
    "a data folder that cannot be made",
    () => ({ env: { NIGHTKEEP_DATA: "nightkeep.toml/data" } }),
    /Cannot write to .*NIGHTKEEP_DATA/,
  ],
  ["a wrong NATS token", () => ({ env: { NATS_TOKEN: "wrong-token" } }), /refused the login.*NATS_TOKEN/],
  ["an actor's own problem", () => ({ env: { PROBE_REFUSES: "1" } }), /^The probe cannot start. Unset PROBE_REFUSES.$/],
])("%s exits 2 with the cause and the remedy", async ([, options, message]) => {
  const nats = await startNats({ token: "right-token" });
  const { service } = await probe({ nats, ...options(nats) });
  expect(await service.exited).toBe(2);
  expect(service.logs().at(-1).msg).toMatch(message);
  expect(service.stdout + service.stderr).not.toContain("stack");
});

test("a service that needs the sandbox does not start without it", async () => {
  const bin = scratch();
  for (const program of readdirSync("/usr/bin").filter((name) => name !== "bwrap")) {
    symlinkSync(join("/usr/bin", program), join(bin, program));
  }
  const { service } = await probe({ env: { PROBE_NEEDS_SANDBOX: "1", PATH: bin } });
  expect(await service.exited).toBe(2);
  expect(service.logs().at(-1).msg).toMatch(/bubblewrap/);
});
