import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { sendNotice } from "#shared/store/notices.js";
import { startInbox } from "../../support/inbox.js";
import { startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { scratch } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { makeScene, TOKEN } from "../console/scene.js";
import { entryOf, MEND, makeKeep, PIPELINE, RED } from "../verifier/keep.js";

/** Starts the real service. `whileDown(actor, work)` crashes one of its actors, and lets it come back after `work`. */
async function startCrashable(stack, name) {
  const folder = scratch();
  const preload = packageFile("test/integration/service/crash-actor.cjs");
  const service = await stack.start(name, { env: { CRASH_FOLDER: folder, NODE_OPTIONS: `--require "${preload}"` } });
  const restarts = async () => (await (await service.fetch("/metrics")).text()).match(/(?<=restarts_total)\{.*/g) ?? [];

  async function whileDown(actor, work) {
    writeFileSync(join(folder, actor), "");
    await until(`${actor} has crashed`, async () => (await restarts()).some((line) => line.includes(`"${actor}"`)));
    await work();
    expect((await service.fetch("/readyz")).status).toBe(503);
    rmSync(join(folder, actor));
    await until(`${actor} is back`, async () => (await service.fetch("/readyz")).ok);
  }
  return { service, restarts, whileDown };
}

const crashedOnce = (...actors) => actors.map((actor) => `{actor="${actor}",reason="crashed"} 1`);

test("the verifier judges without its publisher, and follows offers without its judge", async () => {
  const repo = makeRepo(RED);
  const model = await startModel([MEND]);
  const { stack, reaches, tasksOf } = await makeKeep({
    repos: [entryOf(repo)],
    providers: [model.provider()],
  });
  const { restarts, whileDown } = await startCrashable(stack, "verifier");
  await stack.startAll(PIPELINE.filter((name) => name !== "verifier" && name !== "signal-source"));
  const hasPassed = async () => (await tasksOf(repo)).some(({ stage, holder }) => stage === "publish" && !holder);

  await whileDown("publisher", async () => {
    await stack.start("signal-source");
    await until("the fix has passed", hasPassed);
    expect([repo.offers(), (await tasksOf(repo))[0].reason]).toEqual([[], "It passed, and is being pushed."]);
  });
  const { branch } = await reaches(repo, "offered");
  await whileDown("judge", async () => {
    repo.remote("update-ref", "refs/heads/main", branch);
    await reaches(repo, "merged");
  });
  expect(await restarts()).toEqual(crashedOnce("publisher", "judge"));
});

test("the console serves its API without its notifier, and notifies without its web server", async () => {
  const hook = await startInbox();
  const { stack, bus } = await makeScene({ channels: [hook.channel("hook")] });
  const { service, restarts, whileDown } = await startCrashable(stack, "console");
  const tell = (title) => sendNotice(bus, title, { title, body: "" }, stack.clock.now());
  const askApi = async () =>
    (await service.fetch("/api/status", { headers: { authorization: `Bearer ${TOKEN}` } })).status;

  await whileDown("notifier", async () => {
    await tell("Kept");
    expect([await askApi(), hook.titles()]).toEqual([200, []]);
  });
  await whileDown("desk", async () => {
    await tell("Sent");
    await hook.has("Sent");
    expect(await askApi()).toBe(503);
  });
  expect([await askApi(), hook.titles()]).toEqual([200, ["Kept", "Sent"]]);
  expect(await restarts()).toEqual(crashedOnce("notifier", "desk"));
});
