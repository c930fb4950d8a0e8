import { fileURLToPath } from "node:url";
import { call } from "./model.js";

/** Where `deploy/setup.sh` installs the pinned programs. */
export const CLI_FOLDER = fileURLToPath(new URL("../agent-clis/node_modules/.bin", import.meta.url));

/** Each preset's API, a model name that it knows, and how a model asks it to run a command. */
export const CLIS = [
  {
    preset: "codex",
    api: "openai-responses",
    model: "gpt-6-sol",
    shell: (cmd) => call("exec_command", { cmd, yield_time_ms: 30_000 }),
  },
  { preset: "claude", api: "anthropic", model: "claude-sonnet-4-5", shell: (command) => call("Bash", { command }) },
  {
    preset: "opencode",
    api: "openai-chat",
    model: "scripted",
    shell: (command) => call("bash", { command, description: "Run" }),
  },
];
