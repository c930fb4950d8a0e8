import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startNats } from "../../support/nats.js";
import { descendantsOf, isAlive } from "../../support/process.js";
import { makeRepo } from "../../support/repo.js";
import { makeStack } from "../../support/stack.js";
import { until } from "../../support/wait.js";

const ONE_SERVICE = ["--only", "filter"];
const config = (more = "") => `[[repos]]\nurl = "${makeRepo({ "a.txt": "a" }).url}"\n${more}`;
const installation = (options = {}) => makeStack({ nats: false, config: config(), ...options });
const pidOf = (up, words) => descendantsOf(up.pid).find(({ command }) => command.includes(words))?.pid;

test.for([
  ["SIGINT", 0],
  ["SIGTERM", 0],
  ["SIGKILL", "SIGKILL"],
])("%s to up leaves no process behind, and the data folder free", async ([signal, exit]) => {
  const stack = await installation();
  const up = await stack.up(ONE_SERVICE);
  const pids = descendantsOf(up.pid).map((each) => each.pid);
  expect(pids).toEqual(expect.arrayContaining([pidOf(up, "nats-server"), pidOf(up, "service filter")]));
  expect(await up.kill(signal)).toBe(exit);
  await until("nothing is left", () => !pids.some(isAlive));
  expect((await stack.up(ONE_SERVICE)).repos).toEqual(["app"]);
});

test("up restarts a killed service and a killed NATS, and refuses a second up", async () => {
  const stack = await installation();
  const up = await stack.up(ONE_SERVICE);
  const second = await stack.cli(["up"]);
  expect([second.code, second.stderr]).toEqual([2, expect.stringContaining("already running")]);

  const [filter, nats] = [pidOf(up, "service filter"), pidOf(up, "nats-server")];
  for (const pid of [filter, nats]) process.kill(pid, "SIGKILL");
  await up.until("both are restarted", () =>
    ["filter", "nats-server"].every((name) => up.stderr.includes(`Restarting ${name}`)),
  );
  await up.until("the filter runs again", () => ![undefined, filter].includes(pidOf(up, "service filter")));
  expect(Number(readFileSync(join(stack.data, "nats/server.pid"), "utf8"))).not.toBe(nats);
  expect((await stack.connect()).connected).toBe(true);
  expect(await up.stop()).toBe(0);
});

test("with NATS_URL set, up starts no server of its own", async () => {
  const up = await (await makeStack({ config: config() })).up(ONE_SERVICE);
  expect(pidOf(up, "nats-server")).toBeUndefined();
  expect((await fetch(`http://127.0.0.1:${up.ports.filter}/readyz`)).status).toBe(200);
});

test("a port in use ends up at once, with the cause and the remedy", async () => {
  const { port } = await startNats();
  const stack = await installation({ config: config(`[http]\nport = ${port - 2}`), env: { NIGHTKEEP_HTTP_PORT: "" } });
  const { code, stdout, stderr } = await stack.cli(["up", ...ONE_SERVICE]);
  expect([code, stdout]).toEqual([2, ""]);
  expect(stderr).toMatch(new RegExp(`^nightkeep: filter: Port ${port} .* is in use.*http\\.port`));
});

test("a missing nats-server says how to get one", async () => {
  const stack = await installation({ env: { NIGHTKEEP_NATS_SERVER: "/nowhere/nats-server" } });
  const { code, stderr } = await stack.cli(["up"]);
  expect([code, stderr]).toEqual([2, expect.stringMatching(/not installed.*apt-get install nats-server.*NATS_URL/)]);
});
