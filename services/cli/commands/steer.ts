// The commands with which a person steers work that exists.

import { hostname, userInfo } from "node:os";
import type { Command } from "commander";
import {
  answerApproval,
  cancelTask,
  pauseWork,
  resumeProvider,
  resumeWork,
  retryTask,
  reviseTask,
} from "#shared/app/actions.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { loadConfig } from "#shared/config/load.js";
import type { Task } from "#shared/domain/task/task.js";
import { actOnTask, waitForTask } from "../follow-task.js";
import { addExamples, print } from "../output.js";
import { withBus } from "../with-bus.js";

/** Who is typing, for the audit log. A container's user may have no name. */
function personHere(): string {
  try {
    return `${userInfo().username} on ${hostname()}`;
  } catch {
    return `a person on ${hostname()}`;
  }
}

function answerWith(command: Command, granted: boolean): void {
  command
    .argument("<id>", "an approval's id, or that of a task which has asked for only one")
    .action((id: string) => actOnTask((bus) => answerApproval(bus, id, { granted, by: personHere() }, Date.now())));
}

export function defineApprove(command: Command): void {
  command.description("Let a step run once, or let a change go on to be verified or offered.");
  answerWith(command, true);
  addExamples(command, {
    "nightkeep approve 3fa9": "answer a task's only question",
    "nightkeep approve 3fa9-2": "answer its second question",
  });
}

export function defineCancel(command: Command): void {
  command
    .description("Stop a task. An offered task's branch is withdrawn, unless a person has committed to it.")
    .argument("<id>", "a task's id, or any unique prefix")
    .action((id: string) => actOnTask((bus) => cancelTask(bus, id, personHere(), Date.now())));
  addExamples(command, { "nightkeep cancel 3fa9": "stop it, wherever it is" });
}

export function defineDeny(command: Command): void {
  command.description("Refuse a step, which fails it and skips its dependents, or decline a change.");
  answerWith(command, false);
  addExamples(command, {
    "nightkeep deny 3fa9": "refuse what a task asks for",
    "nightkeep deny 3fa9-2": "answer its second question",
  });
}

export function definePause(command: Command): void {
  command
    .description("Start no attempt, and let the planner call no model, until `resume`. It outlasts restarts.")
    .action(async () => {
      const result = await withBus((bus) => pauseWork(bus, personHere(), Date.now()));
      print(result, () => "Paused. Running attempts finish, and no other starts until `nightkeep resume`.");
    });
  addExamples(command, { "nightkeep pause": "spend nothing more for now" });
}

async function resume({ provider }: { provider?: string }): Promise<void> {
  const result = await withBus((bus) =>
    provider === undefined
      ? resumeWork(bus, personHere(), Date.now())
      : resumeProvider(bus, loadConfig(), provider, personHere(), Date.now()),
  );
  print(result, ({ paused, resumed_providers: names }) =>
    [
      provider === undefined ? "Resumed." : names.length === 0 && "That provider is not paused.",
      names.length > 0 && `These providers will be tried again: ${names.join(", ")}.`,
      paused && "Nightkeep itself stays paused until `nightkeep resume`.",
    ]
      .filter(Boolean)
      .join(" "),
  );
}

export function defineResume(command: Command): void {
  command.option("--provider <name>", "end only this provider's pause, and not your own").action(resume);
  addExamples(command, {
    "nightkeep resume": "go on after `pause`",
    "nightkeep resume --provider openai": "try a provider again, after topping up its account",
  });
}

function setGoing(act: (bus: Bus, config: Config) => Promise<Task>, wait = false): Promise<void> {
  const config = loadConfig();
  if (wait) return withBus(async (bus) => waitForTask(bus, config, await act(bus, config)));
  return actOnTask((bus) => act(bus, config), config);
}

function retry(id: string, { note, wait }: { note?: string; wait?: boolean }): Promise<void> {
  return setGoing((bus, config) => retryTask(bus, config, id, note, Date.now()), wait);
}

export function defineRevise(command: Command): void {
  command
    .description("Have the agent change an offer. It passes every gate again, and gains a commit on the same branch.")
    .argument("<id>", "an offered task's id, or any unique prefix")
    .argument("<request...>", "what to change")
    .option("--wait", "follow it, as `run --wait` does; exit 1 if the offer is left as it was")
    .action((id: string, words: string[], { wait }: { wait?: boolean }) =>
      setGoing((bus, config) => reviseTask(bus, config, id, words.join(" "), Date.now()), wait),
    );
  addExamples(command, { 'nightkeep revise 3fa9 "Keep the old function as an alias"': "add a commit to its offer" });
}

export function defineRetry(command: Command): void {
  command
    .argument("<id>", "a task's id, or any unique prefix")
    .option("--note <text>", "tell the agent this, and go on from the last candidate")
    .option("--wait", "follow it, as `run --wait` does")
    .action(retry);
  addExamples(command, {
    "nightkeep retry 3fa9": "start afresh from the branch's head",
    'nightkeep retry 3fa9 --note "Keep the old function as an alias"': "steer its last candidate",
  });
}
