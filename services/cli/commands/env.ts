import { join } from "node:path";
import type { Command } from "commander";
import { Problem } from "#shared/base/problem.js";
import { dataRoot } from "#shared/runtime/data-folder.js";
import { addExamples, print } from "../output.js";
import { natsVariables, readAddress } from "../stack/nats-address.js";

const VARIABLES = ["NATS_URL", "NATS_TOKEN", "NATS_USER", "NATS_PASSWORD", "NATS_CREDS", "NATS_CA"];

function installationVariables(): Record<string, string> {
  const { env } = process;
  if (env.NATS_URL) return Object.fromEntries(VARIABLES.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
  const address = readAddress(join(dataRoot(), "nats"));
  if (address) return natsVariables(address);
  throw new Problem(`Nightkeep has not yet run on ${dataRoot()}.`, "Start it with `nightkeep up`, or set NATS_URL.");
}

const shellWord = (text: string) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

export function define(command: Command): void {
  command.action(() =>
    print(installationVariables(), (variables) =>
      Object.entries(variables)
        .map(([name, value]) => `export ${name}=${shellWord(value)}`)
        .join("\n"),
    ),
  );
  addExamples(command, {
    'eval "$(nightkeep env)" && nats pub nightkeep.signal.patrol ""': "send a signal with the nats CLI",
  });
}
