import { randomUUID } from "node:crypto";
import { errorOf } from "#shared/actor/child.js";
import type { SupervisorEnd } from "#shared/actor/supervisor.js";
import type { ClockSource } from "#shared/base/clock.js";
import { isProblem, messageOf } from "#shared/base/problem.js";
import { configPath, emptyConfig } from "#shared/config/load.js";
import { createRedactor, type Redactor } from "#shared/config/redact.js";
import type { ServiceName } from "#shared/domain/service-names.js";
import { claimServiceFolder, dataRoot, ensureFolder } from "./data-folder.js";
import { openHttpFront } from "./http-front.js";
import { createLogger, type Logger, writeLogLine } from "./log.js";
import { createMetricRegistry } from "./metric-registry.js";
import { type ActorSpec, type ServiceActors, startActors } from "./service-actors.js";
import { configIfAny, httpAddress } from "./service-settings.js";
import { shrinkHeapAtRest } from "./shrink-heap.js";
import { stopRequested } from "./stop-request.js";

export interface ServiceSpec {
  name: ServiceName;
  clock: ClockSource;
  /** They start in this order, and stop in reverse. */
  actors: ActorSpec[];
  /** The service refuses to start where the sandbox cannot. */
  needsSandbox?: boolean;
}

function exitCodeOf(end: SupervisorEnd, log: Logger): number {
  if (end.reason === "stopped") return 0;
  const error = errorOf(end.exit);
  if (isProblem(error)) throw error;
  const what = end.reason === "start_failed" ? "could not start" : "keeps failing";
  log.fatal({ actor: end.child, reason: end.exit.reason, err: error }, `Exiting, because ${end.child} ${what}`);
  return 1;
}

/** Runs this process as a service. Resolves with its exit code: 0 if told to stop, 2 for a fault that the user can mend, else 1. */
export async function runService(spec: ServiceSpec): Promise<number> {
  const { name: service, clock: clockSource, needsSandbox = false } = spec;
  const stopping = stopRequested();
  shrinkHeapAtRest();
  let redactor: Redactor | undefined;
  const writeLine = (line: string) => writeLogLine(line, redactor);
  const log = createLogger({ service }, writeLine);
  // Work goes on when whoever read the logs has gone.
  process.stdout.removeAllListeners("error").on("error", () => {});

  async function run(): Promise<number> {
    const given = configIfAny();
    const config = given ?? emptyConfig();
    redactor = createRedactor(config);
    const metrics = createMetricRegistry();
    const advice = `There is no config file at ${configPath()}. Write one with \`nightkeep init\`, then start again.`;
    let actors: ServiceActors | undefined;
    const address = httpAddress(service, config);
    const port = await openHttpFront(address.host, address.port, {
      metrics,
      whyNotReady: async () => (actors ? actors.whyNotReady() : given ? "starting" : advice),
      actorPort: () => actors?.port(),
    });
    log.info({ event: "listening", port, pid: process.pid }, "Starting");
    if (!given) {
      // With no repos, actors would turn away the work of copies that do have a config.
      log.warn(advice);
      await stopping;
      return 0;
    }

    const dataDir = await claimServiceFolder(dataRoot(), service);
    const cacheDir = ensureFolder(dataRoot(), "cache");
    const duties = { instance: randomUUID().slice(0, 8), port, needsSandbox };
    actors = startActors(
      spec.actors,
      { service, config, clockSource, dataDir, cacheDir, duties },
      { log, writeLine, metrics },
    );
    void stopping.then(actors.stop);
    if (await actors.started) log.info({ event: "ready", port }, "Ready");
    const code = exitCodeOf(await actors.ended, log);
    if (code === 0) log.info({ event: "stopped" }, "Stopped");
    return code;
  }

  const uncaught = new Promise<never>((_resolve, reject) => process.on("uncaughtException", reject));
  return Promise.race([run(), uncaught]).catch((error) => {
    log.fatal(isProblem(error) ? { event: "problem" } : { err: error }, messageOf(error));
    return isProblem(error) ? 2 : 1;
  });
}
