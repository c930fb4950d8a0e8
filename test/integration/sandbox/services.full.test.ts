import { connect } from "node:net";
import { describe, expect, it } from "vitest";
import { parseConfig } from "#shared/config/load.js";
import { configuredChecks } from "#shared/judge/checks/checker.js";
import { agentOn } from "../../support/agent.js";
import { makeJudge } from "../../support/judging.js";
import { bash, say } from "../../support/model.js";
import { installDriver, machine, processesRunning, USERS } from "./machine.js";

const servicesOf = (list) => parseConfig(`[[repos]]\nurl = "."\nservices = ${list}`, "/n.toml").repos[0].services;
const WEB = `require("http").createServer((_, response) => response.end("hello")).listen(8123, "127.0.0.1")`;

async function runChecks(settings, files = { "web.js": WEB }) {
  const { owner, checker } = await makeJudge(files, settings);
  const runs = await checker.runTrusted(owner.first, configuredChecks(checker.repo));
  return Object.fromEntries(runs.map((run) => [run.name, run]));
}

describe.each(USERS)("as %s", (user) => {
  installDriver();

  it("PostgreSQL and Redis are there by their usual variables, empty each time, and out of the host's sight", async () => {
    const services = servicesOf('[{ name = "postgres", port = 15432 }, "redis"]');
    const { out } = await machine(user).open({ services });
    const script = `psql -qAt "$DATABASE_URL" -c 'create table t (n int)' -c 'insert into t values (7)' &&
      psql -qAt -c 'select sum(n) from t' && redis-cli -u "$REDIS_URL" incr visits`;
    for (const _ of [1, 2]) expect(await out(script, { services: "required" })).toBe("7\n1\n");
    await expect(
      new Promise((resolve, reject) => connect(15_432, "127.0.0.1", resolve).on("error", reject)),
    ).rejects.toThrow("ECONNREFUSED");
  });
});

it("gives PostgreSQL the user, database and host name that the tests expect, and lets `env` have the last word", async () => {
  const services = [{ kind: "postgres", name: "db", user: "shop", database: "shop-test" }];
  const test = `psql -qAt postgres://shop:any@db/shop-test -c 'select user' && echo $DATABASE_URL $PGDATABASE`;
  const runs = await runChecks({ services, test, env: { DATABASE_URL: "mine" } });
  expect(runs.test).toMatchObject({ outcome: "pass", output: "shop\nmine shop-test\n" });
});

it("waits for any other service, which `compile` may build", async () => {
  const services = [{ command: "test -e built.js && sleep 0.3 && node built.js", port: 8123, ready: "test -e web.js" }];
  const runs = await runChecks({ services, compile: "cp web.js built.js", test: "curl -s localhost:8123" });
  expect(runs).toMatchObject({ compile: { outcome: "pass" }, test: { outcome: "pass", output: "hello" } });
  expect(processesRunning("node", "built.js")).toEqual([]);
});

it("gives an error, not a green or a red, where a service does not start", async () => {
  const { test } = await runChecks({
    services: [{ name: "web", command: "echo no licence; exit 3", port: 8123 }],
    test: "true",
  });
  expect(test.outcome).toBe("error");
  expect(test.reason).toBe("`true` did not start. The service web exited with code 3. Its last output: no licence");
});

it("starts none on the host's network", async () => {
  const services = [{ command: "touch started; node web.js", port: 8123 }];
  const { test } = await runChecks({ services, setup: "ls > seen", test: "cat seen" });
  expect(test.output).toBe("seen\nweb.js\n");
});

it("starts them for the built-in agent's shell, which works on without a broken one, and for any other agent", async () => {
  const services = servicesOf('["redis", { name = "web", command = "false", port = 8123 }]');
  const builtin = await agentOn([bash("redis-cli ping"), say("Done.")], { services });
  await builtin.run();
  expect(builtin.model.requests[1].text).toMatch(/the service web exited with code 1.*PONG/s);

  const agent = { name: "mine", types: [], command: ["redis-cli", "ping"] };
  const other = await agentOn([], { services: services.slice(0, 1), agent });
  expect(await other.run()).toEqual({ ended: "answered", text: "PONG" });
});

it.each([
  ['["postgress"]', 'Did you mean "postgres"?'],
  ['["mysql"]', '{ command = "…", port = 8080 }'],
  ['[{ command = "web" }]', "services[0].port: is missing"],
  ['["redis", "valkey"]', "services[1].port: is taken"],
  ['[{ name = "redis", database = "0" }]', "only for the built-in postgres"],
])("refuses services = %s", (list, message) => {
  expect(() => servicesOf(list)).toThrow(message);
});
