import { type ChildSpec, type Exit, errorOf } from "#shared/actor/child.js";
import { type SupervisorEnd, supervise } from "#shared/actor/supervisor.js";
import { deferred } from "#shared/base/deferred.js";
import { packageFile } from "#shared/base/paths.js";
import { patient } from "#shared/base/patience.js";
import { isProblem } from "#shared/base/problem.js";
import type { ServiceName } from "#shared/domain/service-names.js";
import type { LogRecord } from "#shared/runtime/log-format.js";
import { startServiceProcess } from "./service-process.js";

export type Ports = Partial<Record<ServiceName, number>>;

/** Supervised processes that start and end together. Neither promise rejects. */
export interface Group<Ready> {
  ready: Promise<Ready>;
  /** Once no process is left: the cause, unless `stop` was it. */
  ended: Promise<Error | undefined>;
  stop(): Promise<unknown>;
}

type OnLog = (record: LogRecord) => void;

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

function serviceEnv(service: ServiceName, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  // One fixed port cannot serve six processes, so it goes to the one that people visit.
  const { NIGHTKEEP_HTTP_PORT: port, ...rest } = env;
  const isOverridden = port === "0" || (port && service === "console");
  // Readiness is read from the log, so it must not be silenced.
  const level = /^(debug|trace)$/i.test(env.NIGHTKEEP_LOG_LEVEL ?? "") ? env.NIGHTKEEP_LOG_LEVEL : "info";
  return { ...MALLOC, ...rest, NIGHTKEEP_LOG_LEVEL: level, ...(isOverridden && { NIGHTKEEP_HTTP_PORT: port }) };
}

function failureOf(end: SupervisorEnd): Error | undefined {
  if (end.reason === "stopped") return undefined;
  const error = errorOf(end.exit);
  return isProblem(error) ? error : new Error(`Gave up, because ${end.child} keeps exiting. Its log says why.`);
}

/** A log line of `up` itself. */
export function ownRecord(level: number, msg: string, more: object = {}): LogRecord {
  return { level, time: Date.now(), service: "up", msg, ...more };
}

export function startGroup(
  children: Omit<ChildSpec, "shutdownMs">[],
  onLog: OnLog,
  isReady: () => boolean,
): Group<boolean> {
  let startFailure: Error | undefined;
  function onExit(child: string, exit: Exit, willRestart: boolean): void {
    const error = errorOf(exit);
    // Trying again cannot mend a port in use or an unusable sandbox, and whoever started us is still looking.
    if (isProblem(error) && !isReady()) {
      startFailure ??= error;
      void supervisor.stop();
    } else if (willRestart) onLog(ownRecord(40, `Restarting ${child}`, { cause: error?.message ?? exit.reason }));
  }
  const specs = children.map((child) => ({ ...child, shutdownMs: SHUTDOWN_MS }));
  const supervisor = supervise(specs, { ...RESTART_BUDGET, stopWithinMs: SHUTDOWN_MS, onExit });
  const ended = supervisor.ended.then((end) => startFailure ?? failureOf(end));
  return { ready: supervisor.started, ended, stop: supervisor.stop };
}

/** It is ready, with each service's port, once all are. */
export function startServices(services: readonly ServiceName[], env: NodeJS.ProcessEnv, onLog: OnLog): Group<Ports> {
  const ports: Ports = {};
  const ready = deferred<Ports>();
  const isReady = () => services.every((service) => service in ports);
  const children = services.map((service) => {
    const argv = [process.execPath, ...NODE_FLAGS, packageFile("dist/services/cli/main.js"), "service", service];
    function onServiceLog(record: LogRecord): void {
      if (record.event === "ready") ports[service] = Number(record.port);
      onLog(record);
      if (isReady()) ready.resolve(ports);
    }
    const start = () => startServiceProcess({ service, argv, env: serviceEnv(service, env), onLog: onServiceLog });
    return { name: service, start };
  });
  return { ...startGroup(children, onLog, isReady), ready: ready.promise };
}
