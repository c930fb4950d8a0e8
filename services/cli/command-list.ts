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
  up: { summary: "run all services", load: () => import("./commands/up.js") },
  service: { summary: "run one service", load: () => import("./commands/service.js") },
  env: { summary: "print the variables that point the nats CLI here", load: () => import("./commands/env.js") },
  signal: { summary: "send a signal", load: () => import("./commands/signal.js") },
  signals: { summary: "list signals, and what became of each", load: () => import("./commands/signals.js") },
  activity: { summary: "report that a session is active", load: () => import("./commands/activity.js") },
};
