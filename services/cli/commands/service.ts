import { pathToFileURL } from "node:url";
import { Argument, type Command } from "commander";
import { packageFile } from "#shared/base/paths.js";
import { SERVICE_NAMES, type ServiceName } from "#shared/domain/service-names.js";
import { addExamples } from "../output.js";
import { findNats } from "../stack/find-nats.js";

async function runOne(name: ServiceName): Promise<void> {
  const { env, local } = await findNats();
  for (const key of Object.keys(process.env)) if (!(key in env)) delete process.env[key];
  Object.assign(process.env, env);
  // Found by name at run time: the command line starts services, and shares no code with them.
  const main: { start(): Promise<number> } = await import(
    pathToFileURL(packageFile(`dist/services/${name}/main.js`)).href
  );
  process.exitCode = await main.start().finally(() => local?.leave());
}

export function define(command: Command): void {
  command.addArgument(new Argument("<name>", "the service").choices(SERVICE_NAMES)).action(runOne);
  addExamples(command, {
    "NATS_URL=nats://keep.example.com NIGHTKEEP_HTTP_PORT=0 nightkeep service executor":
      "add an executor on another host",
  });
}
