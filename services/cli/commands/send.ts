// The commands that tell Nightkeep of something that happened.

import { randomBytes } from "node:crypto";
import type { Command } from "commander";
import { messageOf, Problem } from "#shared/base/problem.js";
import { encode } from "#shared/bus/codec.js";
import { namesOf } from "#shared/config/lookup.js";
import type { RepoConfig } from "#shared/config/repo-schema.js";
import { readActivity, readSignal } from "#shared/domain/signal-body.js";
import { configIfAny } from "#shared/runtime/service-settings.js";
import { sendActivity } from "#shared/store/sessions.js";
import { sendSignal } from "#shared/store/signals.js";
import { type HookInput, readHookInput, repoOfFolder } from "../hook-input.js";
import { addExamples, EXIT, isJsonOutput, print, warn } from "../output.js";
import { withBus } from "../with-bus.js";

interface SendFlags {
  repo?: string;
  key?: string;
  session?: string;
  id?: string;
}

/** Without a config here, it is for the services to say whether the repo exists. */
function repoNames(repos: RepoConfig[] | undefined, named: string | undefined): string[] {
  return namesOf(repos ?? (named ? [{ name: named }] : []));
}

async function signal(typedKind: string, words: string[], options: SendFlags): Promise<void> {
  const newId = `sig-${randomBytes(5).toString("hex")}`;
  const repos = repoNames(configIfAny()?.repos, options.repo);
  const reading = readSignal(typedKind, encode({ ...options, summary: words.join(" ") }), newId, repos);
  if (!reading.ok) throw new Problem(reading.reason);
  const { id, kind, repo, key, session, summary } = reading.signal;
  await withBus((bus) => sendSignal(bus, kind, { id, repo, key, session, summary }));
  print(
    { v: 1, id, kind, repo, key, session, summary },
    () => `Sent ${kind} as ${id}. \`nightkeep signals\` shows what becomes of it.`,
  );
}

export function defineSignal(command: Command): void {
  command
    .argument("<kind>", "such as check_failed, patrol, or a kind of your own")
    .argument("[summary...]", "what happened")
    .option("--repo <name>", "the repo that it is about (implied where there is one)")
    .option("--key <key>", "what it is about, such as a check's name; each key has its own cooldown")
    .option("--session <name>", "the session that it is about")
    .option("--id <id>", "a signal with an id that has been seen before is dropped")
    .action(signal);
  addExamples(command, {
    'nightkeep signal check_failed --key e2e "login test times out"': "report a failure from outside",
    "nightkeep signal deploy_done --repo api": "start the skills that have `on: [deploy_done]`",
  });
}

async function noteActivity(words: string[], options: SendFlags, hook?: HookInput): Promise<void> {
  const repos = configIfAny()?.repos;
  const repo = options.repo ?? hook?.repo ?? (repos && hook?.cwd ? repoOfFolder(repos, hook.cwd) : undefined);
  const body = {
    session: options.session ?? hook?.session ?? "default",
    repo,
    summary: words.join(" ") || hook?.summary,
  };
  const reading = readActivity(encode(body), repoNames(repos, repo));
  if (!reading.ok) throw new Problem(reading.reason);
  await withBus((bus) => sendActivity(bus, reading.activity));
  // What a hook prints goes into the agent's context.
  if (hook && !isJsonOutput()) return;
  print({ v: 1, ...reading.activity }, ({ session }) => `Noted activity in the session ${session}.`);
}

async function report(words: string[], options: SendFlags): Promise<void> {
  const hook = options.session === undefined && !process.stdin.isTTY ? await readHookInput(process.stdin) : undefined;
  if (!hook?.isFromAgent || isJsonOutput()) return noteActivity(words, options, hook);
  // To a coding agent, exit code 2 from a hook means "refuse this prompt".
  await noteActivity(words, options, hook).catch((error) => {
    warn(`nightkeep: ${messageOf(error)}`);
    process.exitCode = EXIT.failed;
  });
}

export function defineActivity(command: Command): void {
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
