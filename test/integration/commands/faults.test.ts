import { expect, test } from "vitest";
import { pauseWork } from "#shared/app/actions.js";
import { buildDigest } from "#shared/app/digest.js";
import { digestHeadline, digestText } from "#shared/app/digest-text.js";
import { readStatus } from "#shared/app/status.js";
import { listTasks } from "#shared/app/tasks.js";
import { changeLedger } from "#shared/budget/ledger.js";
import { loadConfig } from "#shared/config/load.js";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { raiseTrouble } from "#shared/store/notices.js";
import { recordFailure, recordReply } from "#shared/store/providers.js";
import { askForChecks, saveReport } from "#shared/store/repos.js";
import { standInFor } from "../../support/presence.js";
import { until } from "../../support/wait.js";
import { BASE, idleInstallation, PROVIDER, seedTask, work } from "./seed.js";

const NOW = Date.parse("2026-05-04T08:00:00Z");

async function installation(settings = {}) {
  const stack = await idleInstallation({ timezone: "UTC", providers: [PROVIDER], ...settings });
  const { bus } = stack;
  const config = loadConfig(stack.configFile);
  const titles = async (nowMs = NOW) => (await readStatus(bus, config, nowMs)).faults.map(({ title }) => title);
  return { stack, bus, config, titles };
}

const allBut = (name) => SERVICE_NAMES.filter((service) => service !== name);

test("the digest and the status lead with a dead service, a red check and a pause, though no task says so", async () => {
  const { stack, bus, config, titles } = await installation();
  expect(await titles()).toEqual(["No service is running"]);
  await standInFor(bus, config, allBut("executor"));
  const results = [{ name: "test", outcome: "fail", reason: "It failed.", output: "", duration_ms: 1 }];
  await saveReport(bus, "app", { outcome: "checked", asked: await askForChecks(bus, "app"), ...BASE, results });
  await pauseWork(bus, "Ada", NOW);

  const lead =
    /^Trouble.*\n {2}The executor is not running\n.*\n {2}The check test is red on main of app\n +No task is mending it.*\n {2}Nightkeep is paused\n/;
  for (const { stdout } of await Promise.all([stack.cli(["digest"]), stack.cli(["status"])]))
    expect(stdout).toMatch(lead);
  expect(digestHeadline(await buildDigest(bus, config, NOW))).toBe("The executor is not running, and 2 more troubles");

  await seedTask(bus, "fix1", { fix: { check: "test", first_red: BASE.commit, last_green: null, command: null } });
  expect((await buildDigest(bus, config, NOW)).faults[1]).toMatchObject({ kind: "red", task: "fix1" });
});

test("a service that keeps dying is told while it is up, and restarts of all or for a new config are not", async () => {
  const { stack, bus, config, titles } = await installation();
  for (const _ of [1, 2, 3, 4]) await (await standInFor(bus, config))();
  for (const hash of ["a", "b", "c"]) await (await standInFor(bus, { hash }, ["planner"]))();
  await standInFor(bus, config, allBut("filter"));
  let filter = await stack.start("filter");
  await until("all is well", async () => (await titles()).length === 0);

  const env = { NIGHTKEEP_HTTP_PORT: new URL(await filter.url()).port };
  for (const _ of [1, 2, 3]) {
    await filter.kill();
    filter = await stack.start("filter", { env });
  }
  await until("it is told", async () => (await titles()).length > 0);
  expect(await titles()).toEqual(["The filter keeps restarting"]);
  expect((await readStatus(bus, config, NOW)).services).toHaveLength(6);
});

test("a provider is ready only while nothing says otherwise, and again from its next reply", async () => {
  const { bus, config, titles } = await installation({ providers: [{ ...PROVIDER, models: ["small", "large"] }] });
  await standInFor(bus, config);
  const [provider] = config.providers;
  const stateAt = async (nowMs) => (await readStatus(bus, config, nowMs)).providers[0];

  await recordFailure(bus, provider, { kind: "unavailable", message: "It answered 503." }, NOW);
  expect(await stateAt(NOW)).toMatchObject({ state: "failing", reason: "It answered 503." });
  expect(await titles()).toEqual(["Provider main is failing"]);
  await raiseTrouble(bus, "provider-outage:main", { title: "Provider main is unavailable", body: "503" }, NOW);
  expect(await titles()).toEqual(["Provider main is unavailable"]);
  await recordReply(bus, "main", "small", NOW);
  expect([(await stateAt(NOW)).state, await titles()]).toEqual(["ready", []]);

  await recordFailure(bus, provider, { kind: "suspended", message: "No access.", only: true }, NOW, "large");
  expect(await stateAt(NOW)).toMatchObject({ state: "paused", reason: "Only its model large: No access." });
  expect((await stateAt(NOW + 3_600_000)).state).toBe("failing");
});

test("resuming one provider leaves the owner's pause and the other providers' as they are", async () => {
  const { stack, bus, config, titles } = await installation({ providers: [PROVIDER, { ...PROVIDER, name: "other" }] });
  await standInFor(bus, config);
  for (const each of config.providers) await recordFailure(bus, each, { kind: "unauthorized", message: "No." }, NOW);
  await pauseWork(bus, "Ada", NOW);
  expect(await stack.json("resume", "--provider", "MAIN")).toEqual({ v: 1, paused: true, resumed_providers: ["main"] });
  expect(await titles()).toEqual(["Provider other is paused", "Nightkeep is paused"]);
});

test("a task that waits for budget names the limit that holds it", async () => {
  const providers = [{ ...PROVIDER, price: { input: 3, output: 15 } }];
  const { bus, config } = await installation({ providers, limits: { daily_usd: 2 } });
  const task = await work(bus, await seedTask(bus, "aa11"), [{ type: "baseline_taken", base: BASE, context: [] }]);
  await work(bus, task, [{ type: "park", waitingFor: "budget", reason: "It may use 420000 tokens." }]);
  const spend = (spent) =>
    changeLedger(bus, (ledger) => ({ ...ledger, accounts: { daily: { spent, resets_at_ms: NOW + 1 } } }));
  const reason = async () => (await listTasks(bus, config, 1, undefined, NOW))[0].reason;

  await spend({ tokens: 1000, usd: 1.25 });
  expect(await reason()).toMatch(/attempt\. It may use \$1\.50, and limits\.daily_usd leaves \$0\.75\.$/);
  expect(digestText(await buildDigest(bus, config, NOW))).toContain("limits.daily_usd leaves $0.75");
  await spend({ tokens: 1_900_000, usd: 0 });
  expect(await reason()).toMatch(
    /attempt\. It may use 420,000 tokens, and limits\.daily_tokens leaves 100,000 tokens\.$/,
  );
});
