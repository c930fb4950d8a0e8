import { expect, test } from "vitest";
import { answerApproval, cancelTask, pauseWork, resumeWork, retryTask, submitTask } from "#shared/app/actions.js";
import { buildDigest } from "#shared/app/digest.js";
import { digestHeadline, digestText } from "#shared/app/digest-text.js";
import { readStatus } from "#shared/app/status.js";
import { listTasks } from "#shared/app/tasks.js";
import { changeLedger } from "#shared/budget/ledger.js";
import { bury } from "#shared/bus/dead-letters.js";
import { loadConfig } from "#shared/config/load.js";
import { parsePlan } from "#shared/config/plan-file.js";
import { withHistory } from "#shared/domain/ledger.js";
import { latestAudit } from "#shared/store/audit.js";
import { announcePresence } from "#shared/store/presence.js";
import { recordFailure } from "#shared/store/providers.js";
import { changeTask } from "#shared/store/tasks.js";
import { standInFor } from "../../support/presence.js";
import { until } from "../../support/wait.js";
import { idleInstallation, PROVIDER, seedAsking, seedEnded, seedTask, work } from "./seed.js";

const NOW = Date.parse("2026-05-04T08:00:00Z");
const HOUR = 3_600_000;
const YES = { granted: true, by: "Ada" };

async function owner(settings = {}) {
  const { bus, configFile } = await idleInstallation({ timezone: "UTC", providers: [PROVIDER], ...settings });
  return { bus, config: loadConfig(configFile) };
}

test("a task that could never run is refused with its cause, and nothing is stored", async () => {
  const { bus, config } = await owner();
  const plan = (text) => parsePlan(`goal = "Do it"\n${text}`, "plan.toml");
  for (const [submission, cause, changes] of [
    [{ goal: " \n" }, /no goal/],
    [{ goal: "x".repeat(20_001) }, /20001 characters/],
    [{ goal: "Do it", repo: "ap" }, /Unknown repo "ap".*app/],
    [{ goal: "Do it" }, /No provider is configured/, { providers: [] }],
    [{ plan: plan('agent.name = "nobody"') }, /Unknown agent "nobody"/],
    [{ plan: plan("budget.input_tokens = 5000000") }, /never fit in limits.daily_tokens/],
    [
      { plan: plan(`steps = [{ id = "a", action = { type = "plan", output = "${"x".repeat(300_000)}" } }]`) },
      /256 KiB/,
    ],
  ]) {
    await expect(submitTask(bus, { ...config, ...changes }, submission, NOW)).rejects.toThrow(cause);
  }
  expect(await listTasks(bus, config, 10)).toEqual([]);
});

test("what is typed wins over the plan, and a plan of commands needs no provider", async () => {
  const { bus, config } = await owner({ providers: [] });
  const steps = 'steps = [{ id = "a", action = { type = "shell", command = "true" } }]';
  const plan = parsePlan(
    `goal = "Written"\nrepo = "gone"\nbudget = { tool_calls = 2, output_tokens = 9 }\n${steps}`,
    "p",
  );
  const task = await submitTask(bus, config, { plan, goal: " Typed ", repo: "APP", toolCalls: 0, type: "Docs" }, NOW);
  expect(task).toMatchObject({ goal: "Typed", repo: "app", type: "docs", source: "person", state: "queued" });
  expect(task.plan.budget).toEqual({ tool_calls: 0, output_tokens: 9 });
});

test("a task of the type research may only read", async () => {
  const { bus, config } = await owner();
  const task = await submitTask(bus, config, { goal: "Why is it slow?", type: "Research" }, NOW);
  expect(task).toMatchObject({ type: "research", stage: "execute", plan: { agent: { type: "research" } } });
});

test("an approval counts once, and a task's id stands for it only while the task has asked for no other", async () => {
  const { bus } = await owner();
  await seedAsking(bus, "aa11", ["deploy"]);
  await seedAsking(bus, "bb22", ["stage", "deploy"]);
  await seedTask(bus, "bb33");

  expect((await answerApproval(bus, "A", YES, NOW)).reason).toBe("Approved by Ada.");
  await expect(answerApproval(bus, "aa11", YES, NOW)).rejects.toThrow("no longer open: it is approved");
  await expect(answerApproval(bus, "bb", YES, NOW)).rejects.toThrow('2 tasks start with "bb"');
  await expect(answerApproval(bus, "bb3", YES, NOW)).rejects.toThrow("asked for no approval");
  await expect(answerApproval(bus, "bb2-3", YES, NOW)).rejects.toThrow("no approval bb22-3");
  const denied = await answerApproval(bus, "bb2-1", { granted: false, by: "Ada" }, NOW);
  expect(denied.approvals.map(({ state }) => state)).toEqual(["denied", "pending"]);
  await expect(answerApproval(bus, "bb22", YES, NOW)).rejects.toThrow(/Name one:\s+bb22-2 +Run deploy\?$/);
});

test("only an open task is cancelled, and only an ended one is retried", async () => {
  const { bus, config } = await owner();
  await seedTask(bus, "aa11");
  await expect(retryTask(bus, config, "aa", undefined, NOW)).rejects.toThrow("has not ended");
  expect(await cancelTask(bus, "aa", "Ada", NOW)).toMatchObject({ state: "cancelled", reason: "Cancelled by Ada." });
  await expect(cancelTask(bus, "aa", "Ada", NOW)).rejects.toThrow("already ended");
  await expect(retryTask(bus, config, "aa", " ", NOW)).rejects.toThrow("note is empty");
  await expect(retryTask(bus, { ...config, repos: [] }, "aa", undefined, NOW)).rejects.toThrow("no repos");
  expect(await retryTask(bus, config, "aa", "Gently", NOW)).toMatchObject({ state: "queued", note: "Gently" });
});

test("a pause is the reason that a ready task gives, and resume lifts it with the providers' pauses", async () => {
  const { bus, config } = await owner();
  await seedTask(bus, "aa11", { plan: { agent: { type: "research", scope: [] } } });
  await recordFailure(bus, config.providers[0], { kind: "unauthorized", message: "Bad key." }, NOW);
  await pauseWork(bus, "Ada", NOW);
  expect((await listTasks(bus, config, 1))[0].reason).toMatch(/paused.*nightkeep resume/);
  expect(await readStatus(bus, config, NOW)).toMatchObject({
    paused: true,
    queue: { queued: 1, held_back: 1 },
    providers: [{ name: "main", state: "paused", reason: "Bad key." }],
    troubles: [{ title: "Provider main is paused" }],
  });

  expect((await resumeWork(bus, "Ada", NOW)).resumed_providers).toEqual(["main"]);
  expect((await listTasks(bus, config, 1))[0].reason).toBe("It is waiting for its turn.");
  expect(await readStatus(bus, config, NOW)).toMatchObject({
    paused: false,
    providers: [{ state: "ready" }],
    troubles: [],
  });
  expect((await latestAudit(bus, 2)).map(({ action }) => action)).toEqual(["resume", "pause"]);
});

test("status flags the copy whose config differs, the missing services and dead letters", async () => {
  const { bus, config } = await owner();
  const over = new AbortController();
  const copies = Object.entries({ filter: config.hash, executor: "other" }).map(([service, config_hash]) =>
    announcePresence(bus, { service, instance: service, port: 1, config_hash }, over.signal),
  );
  await bury(bus, "planner", { subject: "nightkeep.passed", sequence: 1, data: new Uint8Array() }, "It is not JSON.");
  await until("both are present", async () => (await readStatus(bus, config, NOW)).services.length === 2);
  expect(await readStatus(bus, config, NOW)).toMatchObject({
    services: [
      { service: "filter", config_differs: false },
      { service: "executor", config_differs: true },
    ],
    missing_services: ["console", "signal-source", "planner", "verifier"],
    dead_letters: { count: 1, latest: [{ reason: "It is not JSON." }] },
  });
  over.abort();
  await Promise.all(copies);
});

test("the digest has all that is open, and only what ended in its period", async () => {
  const { bus, config } = await owner();
  await standInFor(bus, config);
  const long = NOW - 100 * HOUR;
  expect(digestHeadline(await buildDigest(bus, config, NOW))).toBe("Nothing to report");
  await work(bus, await seedTask(bus, "old", {}, long), [{ type: "fail", reason: "Long ago." }], long);
  await work(
    bus,
    await seedTask(bus, "late", {}, long),
    [{ type: "fail", reason: "No luck.\nTry again." }],
    NOW - HOUR,
  );
  await work(bus, await seedTask(bus, "read"), [{ type: "report", reason: "Done.", summary: "Two TODOs.\nA, B" }], NOW);
  await seedAsking(bus, "asks", ["deploy"]);
  const used = { tool_calls: 0, input_tokens: 1000, output_tokens: 200, usd: 0.25 };
  for (const day of ["2026-05-02", "2026-05-03", "2026-05-04"]) {
    await changeLedger(bus, (ledger) => withHistory(ledger, day, "main", used));
  }
  const digest = await buildDigest(bus, config, NOW);
  expect(digestHeadline(digest)).toBe("1 waiting for you, 1 failed, 1 report");
  expect(digestText(digest)).toBe(`Waiting for you (1)
  asks  app: Goal of asks
    Run deploy?
    nightkeep approve asks-1  (or deny)

Failed (1)
  late  app: Goal of late
    No luck. Try again.

Reports (1)
  read  app: Goal of read
    The agent says (not verified): Two TODOs.…

Spent since the start of 2026-05-03: 2,400 tokens, $0.50.`);
});

test("the digest counts the endings that it does not list, and no kind crowds out another", async () => {
  const { bus, config } = await owner();
  await standInFor(bus, config);
  const states = ["failed", "declined", "cancelled", "merged", "merged", ...Array(12).fill("done")];
  for (const [n, state] of states.entries()) await seedEnded(bus, `task-${n}`, state);
  await seedTask(bus, "never-offered");
  await changeTask(bus, "never-offered", { type: "cancel", reason: "Not needed." }, Date.now());
  const digest = await buildDigest(bus, config, Date.now(), { listed: 2 });
  expect(digest.reports.map(({ id }) => id)).toEqual(["task-16", "task-15"]);
  expect(digest.not_listed).toEqual({ failed: 0, reports: 10, merged: 0 });
  expect(digestHeadline(digest)).toBe("1 failed, 12 reports, 2 merged");
  expect(digestText(digest)).toMatch(/Reports \(12\)\n(.*\n){4} {2}… and 10 more/);
  expect(digest.merge_rate).toEqual({ merged: 2, declined: 1, withdrawn: 1, share: 0.5 });
});

test("in observe mode the digest says what its period's tasks would have cost at most, within the daily limits", async () => {
  const providers = [{ ...PROVIDER, price: { input: 3, output: 15 } }];
  const { bus, config } = await owner({ mode: "observe", providers });
  await seedTask(bus, "old", {}, NOW - 100 * HOUR);
  await seedTask(bus, "once", {}, NOW);
  await seedTask(bus, "twice", { maxAttempts: 2 }, NOW);
  expect(digestText(await buildDigest(bus, config, NOW))).toContain(
    "the 2 tasks planned would have cost at most 1,260,000 tokens, $4.50.",
  );
  const wouldCost = async (changes) => (await buildDigest(bus, { ...config, ...changes }, NOW)).would_cost;
  const limits = { ...config.limits, dailyTokens: 500_000, dailyUsd: 2 };
  // The period touches two days.
  expect(await wouldCost({ limits })).toEqual({ tasks: 2, tokens: 1_000_000, usd: 4 });
  expect(await wouldCost({ mode: "work" })).toBeNull();
});
