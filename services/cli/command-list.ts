import type { Command } from "commander";

export interface CommandEntry {
  summary: string;
  /** Loaded only when the command is named. `define` adds its arguments, options, examples and action. */
  load(): Promise<{ define(command: Command): void }>;
}

/** In the order that `--help` shows. */
export const COMMANDS: Record<string, CommandEntry> = {
  init: { summary: "write a config from what a repo shows", load: () => import("./commands/init.js") },
  doctor: { summary: "find what would fail, and say how to mend it", load: () => import("./commands/doctor.js") },
  demo: { summary: "watch the whole pipeline, with a scripted model", load: () => import("./commands/demo.js") },
  up: { summary: "run all services", load: () => import("./commands/up.js") },
  service: { summary: "run one service", load: () => import("./commands/service.js") },
  env: { summary: "print the variables that point the nats CLI here", load: () => import("./commands/env.js") },
  run: { summary: "submit a task", load: () => import("./commands/run.js") },
  tasks: { summary: "list tasks", load: () => import("./commands/tasks.js") },
  show: { summary: "show a task's plan, steps, gates and cost", load: () => import("./commands/show.js") },
  logs: { summary: "show what a task's agent and commands did", load: () => import("./commands/logs.js") },
  diff: { summary: "show a task's change", load: () => import("./commands/diff.js") },
  status: {
    summary: "show services, the queue, today's spend and any trouble",
    load: () => import("./commands/status.js"),
  },
  digest: { summary: "show what is offered, waiting, failed and spent", load: () => import("./commands/digest.js") },
  approve: { summary: "say yes to what a task asks", load: () => import("./commands/approve.js") },
  deny: { summary: "say no to what a task asks", load: () => import("./commands/deny.js") },
  cancel: { summary: "stop a task, or withdraw its offer", load: () => import("./commands/cancel.js") },
  retry: { summary: "give an ended task another try", load: () => import("./commands/retry.js") },
  pause: { summary: "start no more work", load: () => import("./commands/pause.js") },
  resume: { summary: "end a pause, of Nightkeep or of a provider", load: () => import("./commands/resume.js") },
  audit: { summary: "list decisions, approvals, commands and pushes", load: () => import("./commands/audit.js") },
  signal: { summary: "send a signal", load: () => import("./commands/signal.js") },
  signals: { summary: "list signals, and what became of each", load: () => import("./commands/signals.js") },
  activity: { summary: "report that a session is active", load: () => import("./commands/activity.js") },
  scan: { summary: "run the Observer now", load: () => import("./commands/scan.js") },
  beads: { summary: "import a backlog, or export the tasks", load: () => import("./commands/beads.js") },
  spare: { summary: "spend subscription quota that would expire", load: () => import("./commands/spare.js") },
};
