import { randomUUID } from "node:crypto";
import { type ChildSpec, type Exit, errorOf } from "#shared/actor/child.js";
import { type SupervisorEnd, supervise } from "#shared/actor/supervisor.js";
import { startThreadActor, type ThreadActor } from "#shared/actor/thread-actor.js";
import { commandTo } from "#shared/base/advice.js";
import type { ClockSource } from "#shared/base/clock.js";
import { packageFile } from "#shared/base/paths.js";
import { patient } from "#shared/base/patience.js";
import { isProblem, messageOf } from "#shared/base/problem.js";
import { pause } from "#shared/base/wakeup.js";
import { configPath, emptyConfig } from "#shared/config/load.js";
import { createRedactor, type Redactor } from "#shared/config/redact.js";
import type { ServiceName } from "#shared/domain/service-names.js";
import { claimServiceFolder, dataRoot, ensureFolder } from "./data-folder.js";
import { openHttpFront } from "./http-front.js";
import { createLogger, type Logger, writeLogLine } from "./log.js";
import { createMetricRegistry, type MetricRegistry } from "./metric-registry.js";
import type { ActorApi, ActorArgs, ActorHost } from "./service-actor.js";
import { configIfAny, httpAddress } from "./service-settings.js";
import { stopRequested } from "./stop-request.js";

interface ActorSpec extends Pick<ChildSpec, "name" | "restart"> {
  /** The built module that calls `serviceActor`, from the package's root. */
  file: string;
}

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
    const advice = `There is no config file at ${configPath()}. Write one with ${commandTo("init")}, then start again.`;
    let actors: ReturnType<typeof startActors> | undefined;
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

interface Outlets {
  log: Logger;
  writeLine(line: string): void;
  metrics: MetricRegistry;
}

const RESTART_BUDGET = { maxRestarts: 5, periodMs: 60_000 };
const SHUTDOWN_MS = patient(15_000);
const READINESS_MS = patient(3000);
/** A small nursery keeps an idle thread small. A leak ends one actor, not the machine. */
const HEAP = { maxYoungGenerationSizeMb: 6, maxOldGenerationSizeMb: 2048 };

/** Runs a service's actors under one supervisor, and carries their logs and metrics to the outlets. */
function startActors(specs: ActorSpec[], args: Omit<ActorArgs, "actor">, outlets: Outlets) {
  const { log, metrics } = outlets;
  const living = new Map<string, ThreadActor<ActorApi>>();
  let serving: { actor: string; port: number } | undefined;

  function start({ name: actor, file }: ActorSpec, isFirst: boolean): ThreadActor<ActorApi> {
    const host: ActorHost = {
      log: outlets.writeLine,
      record: metrics.record,
      forwardRequestsTo(port) {
        serving = { actor, port };
      },
    };
    const own: ActorArgs = { ...args, actor, duties: isFirst ? args.duties : undefined };
    const thread = startThreadActor<ActorApi>({ file: packageFile(file), args: own, host, resourceLimits: HEAP });
    living.set(actor, thread);
    return thread;
  }

  function onExit(actor: string, exit: Exit, willRestart: boolean): void {
    const { reason } = exit;
    const err = errorOf(exit);
    living.delete(actor);
    if (serving?.actor === actor) serving = undefined;
    if (willRestart) metrics.record({ name: "nightkeep_actor_restarts_total", labels: { actor, reason }, value: 1 });
    if (reason === "interrupted")
      log.warn({ actor, cause: err?.message }, `NATS or the disk is away, so ${actor} waits for it`);
    else if (reason === "killed") log.warn({ actor }, `Killed ${actor}, which did not stop in time`);
    else if (willRestart) log.error({ actor, reason, err }, `Restarting ${actor}`);
  }

  const supervisor = supervise(
    specs.map((spec, index) => ({ shutdownMs: SHUTDOWN_MS, ...spec, start: () => start(spec, index === 0) })),
    { ...RESTART_BUDGET, onExit },
  );

  async function whyNotReady(): Promise<string | undefined> {
    if (!supervisor.isReady()) return "starting, stopping or waiting for NATS";
    const answers = Promise.all([...living.values()].map((actor) => actor.call("whyNotReady")));
    const answered = await Promise.race([answers, pause(READINESS_MS)]);
    if (!answered?.every((answer) => answer.ok)) return "an actor is not answering";
    return answered.find((answer) => answer.value)?.value;
  }

  return { ...supervisor, whyNotReady, port: () => serving?.port };
}
