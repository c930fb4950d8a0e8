import type { Command } from "commander";
import { messageOf, Problem } from "#shared/base/problem.js";
import { encode } from "#shared/bus/codec.js";
import { namesOf } from "#shared/config/lookup.js";
import { readActivity } from "#shared/domain/signal-body.js";
import { configIfAny } from "#shared/runtime/service-settings.js";
import { sendActivity } from "#shared/store/sessions.js";
import { type HookInput, readHookInput, repoOfFolder } from "../hook-input.js";
import { addExamples, EXIT, isJsonOutput, print, warn } from "../output.js";
import { withBus } from "../with-bus.js";

interface ActivityFlags {
  session?: string;
  repo?: string;
}

async function send(words: string[], options: ActivityFlags, hook?: HookInput): Promise<void> {
  const repos = configIfAny()?.repos;
  const repo = options.repo ?? hook?.repo ?? (repos && hook?.cwd ? repoOfFolder(repos, hook.cwd) : undefined);
  const body = {
    session: options.session ?? hook?.session ?? "default",
    repo,
    summary: words.join(" ") || hook?.summary,
  };
  // Without a config here, it is for signal-source to say whether the repo exists.
  const reading = readActivity(encode(body), namesOf(repos ?? (repo ? [{ name: repo }] : [])));
  if (!reading.ok) throw new Problem(reading.reason);
  await withBus((bus) => sendActivity(bus, reading.activity));
  // What a hook prints goes into the agent's context.
  if (hook && !isJsonOutput()) return;
  print({ v: 1, ...reading.activity }, ({ session }) => `Noted activity in the session ${session}.`);
}

async function report(words: string[], options: ActivityFlags): Promise<void> {
  const hook = options.session === undefined && !process.stdin.isTTY ? await readHookInput(process.stdin) : undefined;
  if (!hook?.isFromAgent || isJsonOutput()) return send(words, options, hook);
  // To a coding agent, exit code 2 from a hook means "refuse this prompt".
  await send(words, options, hook).catch((error) => {
    warn(`nightkeep: ${messageOf(error)}`);
    process.exitCode = EXIT.failed;
  });
}

export function define(command: Command): void {
  command
    .argument("[summary...]", "what the session is about")
    .option("--session <name>", 'the session (default: from a hook\'s JSON on standard input, else "default")')
    .option("--repo <name>", "the repo that it works on (implied where there is one)")
    .action(report);
  addExamples(command, {
    'nightkeep activity --session editor "reworking the parser"': "say that a session is still going",
    'echo \'{"session_id":"abc","prompt":"fix the parser"}\' | nightkeep activity':
      "the same, as a Claude Code hook does it",
  });
}
