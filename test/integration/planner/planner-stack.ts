import { randomUUID } from "node:crypto";
import { stringify } from "smol-toml";
import { readStream } from "#shared/bus/stream.js";
import { loadConfig } from "#shared/config/load.js";
import { claimTask } from "#shared/store/held-task.js";
import { noticeConsumer } from "#shared/store/notices.js";
import { plannerSettled } from "#shared/store/planner-requests.js";
import { readQueue } from "#shared/store/queue.js";
import { askForChecks, getRepoState, repoStore, saveReport } from "#shared/store/repos.js";
import { filterProgress, listDecisions, sendRedCheck, sendSignal } from "#shared/store/signals.js";
import { signalsSettled } from "#shared/store/signals-settled.js";
import { changeTask, getTask, latestTasks } from "#shared/store/tasks.js";
import { call, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { writeFiles } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";
import { aJudgement } from "../../support/tasks.js";
import { until } from "../../support/wait.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
/** A Monday. */
export const START = "2026-06-01T08:00Z";
export const PIPELINE = ["signal-source", "filter", "planner", "executor", "verifier"];
export const NO_COOLDOWNS = { max_hourly: 1000, cooldowns: { check_failed: 0, task_failed: 0, session_completed: 0 } };

export const skill = (settings) => `---\nautonomous: true\n${settings}\n---\nFollow these instructions.\n`;

/**
 * An installation on a fake clock, with the repo "api" and a scripted model, and no service started.
 * `config` and `repo` are tables to add to nightkeep.toml; `skills` maps names to the text of their SKILL.md.
 */
export async function plannerStack({
  files = { "README.md": "hello" },
  repo: settings = {},
  config = {},
  skills = {},
  env = {},
} = {}) {
  const repo = makeRepo(files, { name: "api" });
  const model = await startModel();
  const tables = {
    timezone: "UTC",
    skills: Object.keys(skills).length > 0 ? ["skills"] : [],
    providers: [model.provider()],
    ...config,
    repos: [{ url: repo.url, ...settings }, ...(config.repos ?? [])],
  };
  const stack = await makeStack({ config: stringify(tables), now: START, env });
  for (const [name, text] of Object.entries(skills)) writeFiles(stack.home, { [`skills/${name}/SKILL.md`]: text });
  const bus = await stack.connect();
  const { clock } = stack;
  const loaded = loadConfig(stack.configFile);

  const tasks = async () => (await latestTasks(bus, 1000)).reverse();
  const decision = async (id) => (await listDecisions(bus, 5000)).find((row) => row.id === id);
  const isPlanned = async () =>
    (await filterProgress(bus, clock.now())).settled && (await plannerSettled(bus, AbortSignal.timeout(30_000)));
  const planned = () => until("the planner has nothing left to do", isPlanned);

  /** Sends a signal, and gives its decision once the planner has done what it can. */
  async function send(kind, body = {}) {
    const id = randomUUID();
    await sendSignal(bus, kind, { id, ...body });
    await planned();
    return decision(id);
  }

  /** Where no verifier runs: stores a report on the repo's head, as one does. `outcomes` goes by check. */
  async function report(outcomes = {}) {
    const asked = await askForChecks(bus, "api");
    const results = Object.entries(outcomes).map(([name, outcome]) => ({
      name,
      outcome,
      reason: `It is ${outcome}.`,
      output: "",
      duration_ms: 1,
    }));
    await saveReport(bus, "api", {
      outcome: "checked",
      asked,
      branch: "main",
      commit: repo.git("rev-parse", "HEAD"),
      results,
    });
    await repoStore(bus).update("api", (state) => ({ ...state, announced: asked }));
  }

  /** Where no signal-source runs: announces a red check, and gives the decision. */
  async function announce(name) {
    const { red } = (await getRepoState(bus, "api")).streaks.find((streak) => streak.name === name);
    const id = randomUUID();
    await sendRedCheck(bus, {
      id,
      kind: "check_failed",
      repo: "api",
      key: name,
      session: null,
      summary: "",
      data: {},
      check: red,
    });
    await planned();
    return decision(id);
  }

  /** Where no worker runs: takes a task through these events, claiming it for each stage as a worker would. */
  async function drive(id, ...events) {
    const holder = { bus, clock, instance: "test", signal: new AbortController().signal };
    let held;
    for (const event of events) {
      if (event.type === "offer_settled") return changeTask(bus, id, event, clock.now());
      held ??= await claimTask(holder, id, (await getTask(bus, id)).stage);
      await held.apply(event);
      if (held.isHeld) continue;
      await held.release();
      held = undefined;
    }
  }

  /** With the whole pipeline running: waits until it has seen the repo's head and has nothing left to do. */
  async function atRest() {
    const head = repo.remote("rev-parse", "main");
    let before;
    await until("the pipeline is at rest", async () => {
      const isQuiet =
        (await getRepoState(bus, "api")).head?.commit === head &&
        (await signalsSettled(bus, loaded, clock.now())) &&
        (await isPlanned()) &&
        (await readQueue(bus)).every(({ stage }) => stage === null);
      const picture = isQuiet && JSON.stringify([await tasks(), await listDecisions(bus, 50)]);
      const isSame = picture && picture === before;
      before = picture;
      return isSame;
    });
  }

  async function notices() {
    const messages = await readStream(bus, noticeConsumer("test").stream);
    return messages.map(({ data }) => JSON.parse(Buffer.from(data).toString()));
  }

  return { stack, bus, clock, repo, model, tasks, decision, planned, send, report, announce, drive, atRest, notices };
}

const WORK = { commit: "c".repeat(40), bundle: "bundle" };

/** The events that take a task with one agent step to the verifier's judgement. */
export const upTo = (judgement, commit = "b".repeat(40)) => [
  { type: "baseline_taken", base: { branch: "main", commit }, context: [] },
  { type: "attempt_started", base: { branch: "main", commit } },
  { type: "step_started", step: "agent" },
  { type: "step_done", step: "agent", output: { text: "" }, work: WORK },
  { type: "steps_ended", summary: "Changed.", evidence: [] },
  { type: "judged", judgement, captures: [], evidence: [] },
];

export const settledAs = (outcome) => [
  ...upTo(aJudgement("pass")),
  { type: "offer_recorded", offer: WORK },
  { type: "offered", url: null },
  { type: "offer_settled", outcome, reason: `It was ${outcome}.` },
];

export const FAIL = { type: "fail", reason: "It did not work." };

export const create = (goal, more = {}) => call("create_task", { goal, ...more });

/** The filter and the planner, after their first look at a green repo. */
export async function observing(options = {}) {
  const it = await plannerStack({
    repo: { test: "true" },
    ...options,
    config: { filter: NO_COOLDOWNS, ...options.config },
  });
  const services = await it.stack.startAll(["filter", "planner"]);
  await it.report({ test: "pass" });
  await it.planned();
  return { ...it, services };
}
