import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { submitTask } from "#shared/app/actions.js";
import { loadConfig } from "#shared/config/load.js";
import { namesOf } from "#shared/config/lookup.js";
import { hasEnded } from "#shared/domain/task/task.js";
import { queueStore } from "#shared/store/queue.js";
import { reposSettled } from "#shared/store/repos.js";
import { getTasks } from "#shared/store/tasks.js";
import { descendantsOf } from "../support/process.js";
import { makeStack } from "../support/stack.js";
import { until } from "../support/wait.js";
import { onTestFinished } from "./cleanups.js";

export const RESEARCH = { agent: { type: "research" } };

export const chainOf = (length) => ({
  steps: Array.from({ length }, (_, index) => ({
    id: `step-${index}`,
    depends_on: index > 0 ? [`step-${index - 1}`] : [],
    action: { type: "execute", command: "true" },
  })),
});

/** A scratch home with this config, in which Nightkeep runs its own NATS. */
export const install = (settings) => makeStack({ config: stringify(settings), nats: false });

/** `nightkeep up`, once it is ready and has checked every repo. */
export async function startInstallation(settings) {
  const stack = await install(settings);
  const up = await stack.up();
  onTestFinished(up.stop);
  const bus = await stack.connect();
  onTestFinished(() => bus.close());
  const config = loadConfig(stack.configFile);
  await until("every repo is checked", () => reposSettled(bus, namesOf(config.repos)));

  const natsPid = Number(readFileSync(join(stack.data, "nats", "server.pid"), "utf8"));
  const processes = descendantsOf(up.pid).filter(({ command }) => / service [\w-]+$|^flock |^sleep /.test(command));
  return {
    stack,
    bus,
    config,
    /** `up`, its services, NATS and the process that guards it. */
    pids: [up.pid, natsPid, ...processes.map(({ pid }) => pid)],
    natsPid,
    pidOf: (service) => processes.find(({ command }) => command.endsWith(` service ${service}`)).pid,
    runTasks: (plans) => runTasks(bus, config, plans),
  };
}

/** Submits a task for each plan and waits until all are done. It watches, since polling would be load of its own. */
async function runTasks(bus, config, plans) {
  const ids = [];
  const ended = new Set();
  const watching = new AbortController();
  function onChange(id, entry) {
    if (!entry || hasEnded(entry.state)) ended.add(id);
    if (ids.length === plans.length && ended.size >= ids.length && ids.every((each) => ended.has(each)))
      watching.abort();
  }
  const watch = queueStore(bus).watch({ signal: watching.signal, onChange });
  for (const plan of plans) {
    ids.push((await submitTask(bus, config, { goal: `Look into matter ${ids.length}`, plan }, Date.now())).id);
  }
  await watch;
  const undone = (await getTasks(bus, ids)).find(({ state }) => state !== "done");
  if (undone) throw new Error(`Task ${undone.id} is ${undone.state}: ${undone.reason}`);
}
