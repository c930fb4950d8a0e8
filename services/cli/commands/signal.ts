import { randomBytes } from "node:crypto";
import type { Command } from "commander";
import { Problem } from "#shared/base/problem.js";
import { encode } from "#shared/bus/codec.js";
import { namesOf } from "#shared/config/lookup.js";
import { readSignal } from "#shared/domain/signal-body.js";
import { configIfAny } from "#shared/runtime/service-settings.js";
import { sendSignal } from "#shared/store/signals.js";
import { addExamples, print } from "../output.js";
import { withBus } from "../with-bus.js";

interface SignalFlags {
  repo?: string;
  key?: string;
  session?: string;
  id?: string;
}

async function send(typedKind: string, words: string[], options: SignalFlags): Promise<void> {
  const newId = `sig-${randomBytes(5).toString("hex")}`;
  // Without a config here, it is for the filter to say whether the repo exists.
  const repos = namesOf(configIfAny()?.repos ?? (options.repo ? [{ name: options.repo }] : []));
  const reading = readSignal(typedKind, encode({ ...options, summary: words.join(" ") }), newId, repos);
  if (!reading.ok) throw new Problem(reading.reason);
  const { id, kind, repo, key, session, summary } = reading.signal;
  await withBus((bus) => sendSignal(bus, kind, { id, repo, key, session, summary }));
  print(
    { v: 1, id, kind, repo, key, session, summary },
    () => `Sent ${kind} as ${id}. \`nightkeep signals\` shows what becomes of it.`,
  );
}

export function define(command: Command): void {
  command
    .argument("<kind>", "such as check_failed, patrol, or a kind of your own")
    .argument("[summary...]", "what happened")
    .option("--repo <name>", "the repo that it is about (implied where there is one)")
    .option("--key <key>", "what it is about, such as a check's name; each key has its own cooldown")
    .option("--session <name>", "the session that it is about")
    .option("--id <id>", "a signal with an id that has been seen before is dropped")
    .action(send);
  addExamples(command, {
    'nightkeep signal check_failed --key e2e "login test times out"': "report a failure from outside",
    "nightkeep signal deploy_done --repo api": "start the skills that have `on: [deploy_done]`",
  });
}
