import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { answerApproval, submitTask } from "#shared/app/actions.js";
import { readStream } from "#shared/bus/stream.js";
import { parseConfig } from "#shared/config/load.js";
import { planSchema } from "#shared/domain/plan.js";
import { loadArtifact, loadOutput } from "#shared/store/artifacts.js";
import { noticeConsumer } from "#shared/store/notices.js";
import { getTask } from "#shared/store/tasks.js";
import { readTranscript } from "#shared/store/transcripts.js";
import { startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { scratch } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";
import { until } from "../../support/wait.js";

export const RESEARCH = { agent: { type: "research" } };
export const step = (id, action, more = {}) => ({ id, action, ...more });
export const shell = (id, command, more = {}) => step(id, { type: "shell", command }, more);
export const after = (...depends_on) => ({ depends_on });

/**
 * An installation with one green repo and a scripted model, and the named services running.
 * `repo` and `provider` add to those entries of the config, and all other options are its tables.
 */
export async function openWorkshop(services, { files = {}, repo: own = {}, provider = {}, env, now, ...tables } = {}) {
  const repo = makeRepo({ "notes.txt": "first\n", ".gitignore": "build/\n", ...files });
  const model = await startModel();
  const gates = scratch();
  const settings = {
    repos: [{ url: repo.url, test: "test -s notes.txt", ...own }],
    providers: [model.provider(provider)],
    planner: { observer: false },
    ...tables,
    sandbox: { mounts: [join(gates, "open")], ...tables.sandbox },
  };
  mkdirSync(join(gates, "open"));
  const stack = await makeStack({ config: stringify(settings), env, now });
  const config = parseConfig(stringify(settings), stack.configFile);
  const [running, bus] = await Promise.all([stack.startAll(services), stack.connect()]);
  const nowMs = () => stack.clock?.now() ?? Date.now();

  const submit = (goal, plan = {}, more = {}) =>
    submitTask(bus, config, { goal, plan: planSchema.parse(plan), ...more }, nowMs());
  const read = ({ id }) => getTask(bus, id);
  const when = (task, what, holds) =>
    until(`task ${task.id} ${what}`, async () => {
      const current = await read(task);
      return holds(current) && current;
    });
  /** The task, once it has ended or waits. */
  const rested = (task) => when(task, "rests", ({ stage, state }) => stage === null || state === "waiting");
  const transcript = async ({ id }) => (await readTranscript(bus, id)).map(({ step, event }) => ({ step, ...event }));

  return {
    ...running,
    ...{ stack, bus, config, settings, repo, model, nowMs, submit, read, when, rested, transcript },
    ended: (task) => when(task, "ends", ({ stage }) => stage === null),
    run: async (goal, plan = {}) => rested(await submit(goal, plan)),
    answer: (id, granted) => answerApproval(bus, id, { granted, by: "the test" }, nowMs()),
    output: (task, id) => loadOutput(bus, task.steps.find((each) => each.id === id).output),
    patch: async ({ work }) => (await loadArtifact(bus, work.patch)).toString(),
    printed: (task, text) =>
      until(`task ${task.id} prints ${text}`, async () =>
        (await transcript(task)).some((event) => event.type === "output" && event.text.includes(text)),
      ),
    /** `wait` is a shell command that ends when the test calls `open`. */
    gate(name) {
      const file = join(gates, "open", name);
      return { wait: `until [ -e ${file} ]; do sleep 0.05; done`, open: () => writeFileSync(file, "") };
    },
  };
}

export const statesOf = ({ steps }) => Object.fromEntries(steps.map(({ id, state }) => [id, state]));

export function workspacesOf(service) {
  return readdirSync(join(service.data, "executor", "0", "workspaces"));
}

/** The ids of all processes whose command line holds `marker`. */
export function processesMarked(marker) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(marker);
    } catch {
      return false;
    }
  });
}

export async function noticesOf(bus) {
  const messages = await readStream(bus, noticeConsumer("test").stream);
  return messages.map(({ data }) => JSON.parse(Buffer.from(data).toString()));
}
