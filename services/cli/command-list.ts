import type { Command } from "commander";

/** Adds a command's arguments, options, examples and action. */
type Define = (command: Command) => void;

interface CommandEntry {
  summary: string;
  /** Loaded only when the command is named. */
  load(): Promise<{ define: Define }>;
}

const steer = () => import("./commands/steer.js");
const lists = () => import("./commands/lists.js");
const inspect = () => import("./commands/inspect.js");
const send = () => import("./commands/send.js");
const status = () => import("./commands/status.js");

/** One of the commands that share a file. */
function from<Name extends string>(file: () => Promise<Record<NoInfer<Name>, Define>>, name: Name) {
  return async () => ({ define: (await file())[name] });
}

/** In the order that `--help` shows. */
export const COMMANDS: Record<string, CommandEntry> = {
  verify: { summary: "put any change through the gates", load: () => import("./commands/verify.js") },
  rehearse: {
    summary: "replay a repo's past bugs, to see how many an agent mends",
    load: () => import("./commands/rehearse.js"),
  },
  init: { summary: "write a config from what a repo shows", load: () => import("./commands/init.js") },
  add: { summary: "add a repo to the config", load: () => import("./commands/add.js") },
  doctor: { summary: "find what would fail, and say how to mend it", load: () => import("./commands/doctor.js") },
  demo: { summary: "watch the whole pipeline, with a scripted model", load: () => import("./commands/demo.js") },
  up: { summary: "run all services", load: () => import("./commands/up.js") },
  service: { summary: "run one service", load: () => import("./commands/service.js") },
  env: { summary: "print the variables that point the nats CLI here", load: () => import("./commands/env.js") },
  run: { summary: "submit a task", load: () => import("./commands/run.js") },
  tasks: { summary: "list tasks", load: from(lists, "defineTasks") },
  show: { summary: "show a task's plan, steps, gates and cost", load: from(inspect, "defineShow") },
  logs: { summary: "show what a task's agent and commands did", load: from(inspect, "defineLogs") },
  diff: { summary: "show a task's change", load: from(inspect, "defineDiff") },
  status: { summary: "show services, the queue, today's spend and any trouble", load: from(status, "defineStatus") },
  digest: { summary: "show what is offered, waiting, failed and spent", load: from(status, "defineDigest") },
  approve: { summary: "say yes to what a task asks", load: from(steer, "defineApprove") },
  deny: { summary: "say no to what a task asks", load: from(steer, "defineDeny") },
  cancel: { summary: "stop a task, or withdraw its offer", load: from(steer, "defineCancel") },
  retry: { summary: "give an ended task another try", load: from(steer, "defineRetry") },
  revise: { summary: "ask for a change to an offer", load: from(steer, "defineRevise") },
  pause: { summary: "start no more work", load: from(steer, "definePause") },
  resume: { summary: "end a pause, of Nightkeep or of a provider", load: from(steer, "defineResume") },
  audit: { summary: "list decisions, approvals, commands and pushes", load: from(lists, "defineAudit") },
  signal: { summary: "send a signal", load: from(send, "defineSignal") },
  signals: { summary: "list signals, and what became of each", load: from(lists, "defineSignals") },
  activity: { summary: "report that a session is active", load: from(send, "defineActivity") },
  scan: { summary: "run the Observer now", load: () => import("./commands/scan.js") },
  beads: { summary: "import a backlog, or export the tasks", load: () => import("./commands/beads.js") },
  spare: { summary: "spend subscription quota that would expire", load: () => import("./commands/spare.js") },
};
