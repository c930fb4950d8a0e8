import { once } from "node:events";
import { join } from "node:path";
import { type ChildSpec, type Exit, errorOf } from "#shared/actor/child.js";
import { type SupervisorEnd, supervise } from "#shared/actor/supervisor.js";
import { deferred } from "#shared/base/deferred.js";
import { lockFile } from "#shared/base/file-lock.js";
import { packageFile } from "#shared/base/paths.js";
import { patient } from "#shared/base/patience.js";
import { isProblem, Problem } from "#shared/base/problem.js";
import type { Config } from "#shared/config/config.js";
import { SERVICE_NAMES, type ServiceName } from "#shared/domain/service-names.js";
import { dataRoot, ensureFolder } from "#shared/runtime/data-folder.js";
import type { LogRecord } from "#shared/runtime/log-format.js";
import { findNats } from "./find-nats.js";
import { NatsKeeper } from "./nats-keeper.js";
import { startServiceProcess } from "./service-process.js";

interface StackOptions {
  config: Config;
  /** For NATS, the data folder and the services; by default this process's own. */
  env?: NodeJS.ProcessEnv;
  services?: readonly ServiceName[];
  /** Every service's log lines, and the stack's own as service `up`. */
  onLog(record: LogRecord): void;
}

export interface Stack {
  /** The services' environment, with the variables that reach NATS. */
  env: NodeJS.ProcessEnv;
  /** Each service's port, once all are ready. Never rejects: race it with `ended`. */
  ready: Promise<Partial<Record<ServiceName, number>>>;
  /** Settles when no process is left. Rejects with the cause, unless `stop` was it. */
  ended: Promise<void>;
  /** Gives the result of `work`, unless the stack fails or `signal` aborts first: that is thrown, and aborts the work. */
  whileRunning<T>(work: (signal: AbortSignal) => Promise<T>, signal: AbortSignal): Promise<T>;
  /** Never rejects, and is safe to repeat. */
  stop(): Promise<void>;
}

const RESTART_BUDGET = { maxRestarts: 10, periodMs: 60_000 };
/** For all services together. With the time that NATS gets, a stop takes under a minute. */
const SHUTDOWN_MS = patient(40_000);

/** Left to adapt these by itself, glibc keeps megabytes of freed memory for each thread. */
const MALLOC = {
  MALLOC_MMAP_THRESHOLD_: "131072",
  MALLOC_TRIM_THRESHOLD_: "131072",
  MALLOC_TOP_PAD_: "0",
  MALLOC_ARENA_MAX: "1",
};
/** Each of V8's helper threads has memory of its own, and a service has too little work for four. */
const NODE_FLAGS = ["--v8-pool-size=1"];

function serviceEnv(service: ServiceName, env: NodeJS.ProcessEnv, config: Config): NodeJS.ProcessEnv {
  // One fixed port cannot serve six processes, so it goes to the one that people visit.
  const { NIGHTKEEP_HTTP_PORT: port, ...rest } = env;
  const isOverridden = port === "0" || (port && service === "console");
  // Readiness is read from the log, so it must not be silenced.
  const level = /^(debug|trace)$/i.test(env.NIGHTKEEP_LOG_LEVEL ?? "") ? env.NIGHTKEEP_LOG_LEVEL : "info";
  return {
    ...MALLOC,
    ...rest,
    NIGHTKEEP_CONFIG: config.path,
    NIGHTKEEP_LOG_LEVEL: level,
    ...(isOverridden && { NIGHTKEEP_HTTP_PORT: port }),
  };
}

function failureOf(end: SupervisorEnd): Error | undefined {
  if (end.reason === "stopped") return undefined;
  const error = errorOf(end.exit);
  return isProblem(error) ? error : new Error(`Gave up, because ${end.child} keeps exiting. Its log says why.`);
}

/** Starts NATS, unless `NATS_URL` names one, and each service as a supervised child process. */
export async function startStack({
  config,
  env = process.env,
  services = SERVICE_NAMES,
  onLog,
}: StackOptions): Promise<Stack> {
  const root = ensureFolder(dataRoot(env));
  const lock = await lockFile(join(root, "up.lock"));
  if (!lock)
    throw new Problem(`Nightkeep is already running on ${root}.`, "Stop it first, or set another NIGHTKEEP_DATA.");
  const nats = await findNats(env).catch((error) => {
    lock.release();
    throw error;
  });
  const ports: Partial<Record<ServiceName, number>> = {};
  const ready = deferred<typeof ports>();
  const isReady = () => services.every((service) => service in ports);
  let startFailure: Error | undefined;

  const { local } = nats;
  const keeper = local && new NatsKeeper(local, root);

  const specs = services.map((service): ChildSpec => {
    const argv = [process.execPath, ...NODE_FLAGS, packageFile("dist/services/cli/main.js"), "service", service];
    function onServiceLog(record: LogRecord): void {
      if (record.event === "ready") ports[service] = Number(record.port);
      if (record.event === "nats_stuck") keeper?.noteStuck();
      onLog(record);
      if (isReady()) ready.resolve(ports);
    }
    const start = () =>
      startServiceProcess({ service, argv, env: serviceEnv(service, nats.env, config), onLog: onServiceLog });
    return { name: service, shutdownMs: SHUTDOWN_MS, start };
  });
  if (keeper) specs.unshift({ name: "nats-server", shutdownMs: SHUTDOWN_MS, start: () => keeper.start() });

  function onExit(child: string, exit: Exit, willRestart: boolean): void {
    const error = errorOf(exit);
    // Trying again cannot mend a port in use or an unusable sandbox, and whoever started us is still looking.
    if (isProblem(error) && !isReady()) {
      startFailure ??= error;
      void supervisor.stop();
    } else if (willRestart) {
      onLog({
        level: 40,
        time: Date.now(),
        service: "up",
        msg: `Restarting ${child}`,
        cause: error?.message ?? exit.reason,
      });
    }
  }

  const supervisor = supervise(specs, { ...RESTART_BUDGET, stopWithinMs: SHUTDOWN_MS, onExit });
  const ended = supervisor.ended.then(async (end) => {
    await local?.leave();
    lock.release();
    const failure = startFailure ?? failureOf(end);
    if (failure) throw failure;
  });
  const gone = ended.catch(() => {});

  async function whileRunning<T>(work: (signal: AbortSignal) => Promise<T>, signal: AbortSignal): Promise<T> {
    const over = new AbortController();
    const running = AbortSignal.any([signal, over.signal]);
    running.throwIfAborted();
    ended.catch((error) => over.abort(error));
    const interrupted = once(running, "abort").then(() => Promise.reject(running.reason));
    return await Promise.race([work(running), interrupted]);
  }

  return { env: nats.env, ready: ready.promise, ended, whileRunning, stop: () => supervisor.stop().then(() => gone) };
}
