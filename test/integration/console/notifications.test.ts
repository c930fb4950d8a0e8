import { expect, test } from "vitest";
import { deferred } from "#shared/base/deferred.js";
import { countDeadLetters } from "#shared/bus/dead-letters.js";
import { purgeBefore } from "#shared/bus/inbox.js";
import { publish } from "#shared/bus/stream.js";
import { openTroubles, raiseTrouble, sendNotice } from "#shared/store/notices.js";
import { channelBacklogs, channelStore, OUTBOX, OUTBOX_SUBJECT } from "#shared/store/outbox.js";
import { startInbox } from "../../support/inbox.js";
import { until } from "../../support/wait.js";
import { makeScene, TOKEN } from "./scene.js";

const HOUR_MS = 3_600_000;
const tell = ({ bus, stack }, title, more = {}) =>
  sendNotice(bus, title, { title, body: "", ...more }, stack.clock.now());
const failureOf = ({ bus }, channel, tries) =>
  until(`try ${tries} has failed`, async () => {
    const { failure } = await channelStore(bus).get(channel);
    return failure?.tries === tries && failure;
  });

test("offers, approvals, reports, failures and notices are each told once, by two copies, past a channel that hangs", async () => {
  const [hook, other, hanging] = await Promise.all([startInbox(), startInbox(), startInbox()]);
  hanging.answer = "hang";
  const channels = [
    hanging.channel("dead"),
    { name: "hook", kind: "webhook", url_env: "HOOK", token_env: "KEY" },
    other.channel("other"),
  ];
  const scene = await makeScene(
    { channels, http: { public_url: "https://keep.example.com/night/" } },
    { env: { HOOK: hook.url, KEY: "the-hook-key" } },
  );
  await Promise.all([scene.stack.start("console"), scene.stack.start("console")]);

  const fix = { check: "test", first_red: "abc", last_green: null, command: null };
  const cause = "`npm ci` failed with status 1. Correct `setup`.";
  await scene.offered("aaa1", {}, "https://forge.example.com/pull/7");
  await scene.waiting("bbb2");
  await scene.reported("ccc3", `Found \u001b[31mthree\u001b[0m TODOs, and ${TOKEN}`);
  const trouble = { title: "The checks of app cannot run", body: `compile, test: ${cause}\nlog at 10:01`, repo: "app" };
  await raiseTrouble(scene.bus, "repo-checks:app", trouble, scene.stack.clock.now());
  await scene.failed("ddd4", "It cannot be checked.", { fix }, "repo-checks:app");
  await scene.failed("eee5", `The agent printed: ${cause}`, { fix });
  await tell(scene, "Only for the other", { channel: "other" });
  await until("all is sent", async () => hook.taken.length >= 5 && other.taken.length >= 6);
  await tell(scene, "Last");
  await hook.has("Last");

  expect(hook.titles().sort()).toEqual([
    "Approval needed in app: Goal of bbb2",
    "Failed in app: Goal of eee5",
    "Last",
    "Ready to review in app: Goal of aaa1",
    "Report in app: Goal of ccc3",
    "The checks of app cannot run",
  ]);
  expect(other.titles()).toContain("Only for the other");
  expect(await hook.has("Approval")).toEqual({
    v: 1,
    id: expect.stringMatching(/^task:bbb2:\d+$/),
    kind: "approval",
    at: "2027-03-01T10:00:00.000Z",
    title: "Approval needed in app: Goal of bbb2",
    body: expect.stringMatching(/existing_tests: It needs a person.\n.*nightkeep approve bbb2-1/),
    repo: "app",
    task: "bbb2",
    approval: "bbb2-1",
    url: "https://keep.example.com/night/#/tasks/bbb2/approvals/bbb2-1",
  });
  expect((await hook.has("Ready")).body).toContain("https://forge.example.com/pull/7");
  expect((await hook.has("Report")).body).toContain("(not verified):\nFound three TODOs, and [redacted]");
  expect(hook.tries[0].headers.authorization).toBe("Bearer the-hook-key");
  expect(hanging.tries.length).toBeGreaterThan(0);
});

test("a failing channel is retried with back-off and Retry-After, reported to the others, and loses nothing", async () => {
  const [flaky, sound] = await Promise.all([startInbox(), startInbox()]);
  const scene = await makeScene({ channels: [flaky.channel("flaky"), sound.channel("sound")] });
  const { stack, bus } = scene;
  const service = await stack.start("console");
  const answers = [
    { status: 500 },
    { status: 302, headers: { location: sound.url } },
    { status: 429, headers: { "retry-after": "600" } },
    { status: 503 },
    { status: 404 },
  ];
  [flaky.answer] = answers;
  await tell(scene, "First");
  await tell(scene, "Second");
  const waits = [];
  for (let tries = 1; tries <= answers.length; tries++) {
    const { retry_at_ms } = await failureOf(scene, "flaky", tries);
    waits.push((retry_at_ms - stack.clock.now()) / 1000);
    flaky.answer = answers[tries] ?? { status: 200 };
    if (tries < answers.length) stack.clock.set(retry_at_ms);
  }
  expect(waits).toEqual([2, 4, 600, 16, 32]);
  expect((await sound.has("Channel flaky is failing")).body).toContain("It answered 404.");

  await service.restart("SIGTERM");
  expect(flaky.tries).toHaveLength(5);
  stack.clock.advance(32_000);
  await flaky.has("Second");
  expect(await openTroubles(bus)).toEqual([]);

  flaky.answer = { status: 400 };
  await tell(scene, "Never accepted");
  for (let tries = 1; tries < 5; tries++) stack.clock.set((await failureOf(scene, "flaky", tries)).retry_at_ms);
  await until("it is a dead letter", () => countDeadLetters(bus));
  flaky.answer = { status: 200 };
  await tell(scene, "Third");
  await flaky.has("Third");
  expect(flaky.titles()).toEqual(["First", "Second", "Third"]);
});

test("quiet hours hold notifications through a kill, and the digest comes once each morning but not at the first start", async () => {
  const inbox = await startInbox();
  const settings = {
    timezone: "Asia/Shanghai",
    channels: [inbox.channel("hook")],
    filter: { quiet_hours: { start: "23:00", end: "08:00", allow: ["check_failed"] } },
  };
  const scene = await makeScene(settings, { now: "2027-03-01T23:30:00+08:00" });
  const { stack, bus } = scene;
  const [first, stopOthers] = await Promise.all([stack.start("console"), scene.standIn()]);
  await scene.offered("aaa1");
  await until("it is in the outbox", async () => (await channelBacklogs(bus, settings))[0].waiting === 1);
  const copies = await Promise.all([first.restart(), stack.start("console")]);
  expect(inbox.tries).toEqual([]);

  stack.clock.set("2027-03-02T08:00:00+08:00");
  await inbox.has("Ready to review");
  // The answer comes only once a copy has been told to stop.
  const answered = deferred();
  inbox.answer = { status: 200, after: answered.promise };
  stack.clock.advance(HOUR_MS);
  const digest = await inbox.has("Nightkeep digest: 1 offered");
  expect(digest).toMatchObject({
    kind: "digest",
    id: "digest:2027-03-02",
    body: expect.stringContaining("nightkeep/aaa1"),
  });

  const restarted = Promise.all(copies.map((copy) => copy.restart("SIGTERM")));
  await until("a copy is stopping", () => copies.some((copy) => !copy.isRunning));
  answered.resolve();
  await restarted;
  await scene.failed("bbb2", "It broke.");
  await inbox.has("Failed");
  await stopOthers();
  stack.clock.advance(3 * 24 * HOUR_MS + HOUR_MS);
  expect(await inbox.has("1 offered, 1 failed")).toMatchObject({
    title: expect.stringMatching(/^Nightkeep digest: The signal-source, .* not running/),
    body: expect.stringMatching(/^Trouble/),
  });
  await tell(scene, "Last");
  await inbox.has("Last");
  expect(inbox.taken.map(({ kind, id }) => (kind === "digest" ? id : kind))).toEqual([
    "offered",
    "digest:2027-03-02",
    "failed",
    "digest:2027-03-05",
    "notice",
  ]);
});

test("an unset address is named, a mended one is tried at once, and a new channel gets no old news", async () => {
  const [inbox, late] = await Promise.all([startInbox(), startInbox()]);
  const channel = { name: "hook", kind: "webhook", url_env: "HOOK" };
  const scene = await makeScene({ channels: [channel], signals: { work_hours: { start: "10:30", end: "17:00" } } });
  const service = await scene.stack.start("console");
  await tell(scene, "Early");
  expect((await failureOf(scene, "hook", 1)).reason).toContain("HOOK is not set");
  await service.stop();

  scene.reconfigure({ channels: [channel, late.channel("late")] });
  await scene.stack.start("console", { env: { HOOK: inbox.url.replace("//", "//me:p%40ss@") } });
  await Promise.all([inbox.has("Early"), scene.standIn()]);
  expect(inbox.tries[0].headers.authorization).toBe(`Basic ${btoa("me:p@ss")}`);
  scene.stack.clock.advance(HOUR_MS / 2);
  await late.has("digest");
  expect(late.titles()).toEqual(["Nightkeep digest: Nothing to report"]);
});

test("what the outbox has dropped is counted, and a stray message in it blocks nothing", async () => {
  const inbox = await startInbox();
  const scene = await makeScene({ channels: [inbox.channel("hook")] });
  const { stack, bus } = scene;
  await channelStore(bus).put("hook", { v: 1, sent_up_to: 0, failure: null });
  for (const text of ["old", "old too", "stray"]) await publish(bus, OUTBOX, OUTBOX_SUBJECT, text);
  await purgeBefore(bus, OUTBOX, 3);
  const service = await stack.start("console");
  await tell(scene, "After");
  await inbox.has("After");
  expect(await countDeadLetters(bus)).toBe(1);
  await until("the loss is counted", async () =>
    /outcome="dropped".*\} 2\n/.test(await (await service.fetch("/metrics")).text()),
  );
});
