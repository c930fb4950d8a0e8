import { once } from "node:events";
import { join } from "node:path";
import { deferred } from "#shared/base/deferred.js";
import { lockFile } from "#shared/base/file-lock.js";
import { Problem } from "#shared/base/problem.js";
import type { Config } from "#shared/config/config.js";
import { SERVICE_NAMES, type ServiceName } from "#shared/domain/service-names.js";
import { dataRoot, ensureFolder } from "#shared/runtime/data-folder.js";
import type { LogRecord } from "#shared/runtime/log-format.js";
import { configVariables } from "#shared/runtime/service-settings.js";
import { findNats } from "./find-nats.js";
import { NatsKeeper } from "./nats-keeper.js";
import { type Group, type Ports, startGroup, startServices } from "./service-group.js";

interface StackOptions {
  config: Config;
  /** What the config was read from. The services keep to it, whatever becomes of the file. */
  text?: string;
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
  ready: Promise<Ports>;
  /** Settles when no process is left. Rejects with the cause, unless `stop` was it. */
  ended: Promise<void>;
  /**
   * Starts all services again with this config's text. If they cannot start with it, they get the old one back, and
   * `refusal` says why. One call at a time. It never settles if the stack ends meanwhile.
   */
  reload(text: string): Promise<{ ports: Ports; refusal?: Error }>;
  /** Gives the result of `work`, unless the stack fails or `signal` aborts first: that is thrown, and aborts the work. */
  whileRunning<T>(work: (signal: AbortSignal) => Promise<T>, signal: AbortSignal): Promise<T>;
  /** Never rejects, and is safe to repeat. */
  stop(): Promise<void>;
}

const NEVER = new Promise<never>(() => {});

/** Starts NATS, unless `NATS_URL` names one, and each service as a supervised child process. */
export async function startStack(options: StackOptions): Promise<Stack> {
  const { config, env = process.env, services = SERVICE_NAMES, onLog } = options;
  const root = ensureFolder(dataRoot(env));
  const lock = await lockFile(join(root, "up.lock"));
  if (!lock)
    throw new Problem(`Nightkeep is already running on ${root}.`, "Stop it first, or set another NIGHTKEEP_DATA.");
  const nats = await findNats(env).catch((error) => {
    lock.release();
    throw error;
  });
  const keeper = nats.local && new NatsKeeper(nats.local, root);
  const ending = deferred<Error | undefined>();
  let isEnding = false;
  let running: Group<Ports> | undefined;
  let textInUse = options.text;

  function end(failure?: Error): void {
    isEnding = true;
    ending.resolve(failure);
  }

  function onServiceLog(record: LogRecord): void {
    if (record.event === "nats_stuck") keeper?.noteStuck();
    onLog(record);
  }

  /** Gives the ports, or why the services ended before they were ready. A failure after that ends the stack. */
  async function start(text: string | undefined): Promise<Ports | Error> {
    if (isEnding) return NEVER;
    const group = startServices(services, { ...nats.env, ...configVariables(config.path, text, root) }, onServiceLog);
    running = group;
    const failed = group.ended.then((failure) => failure ?? NEVER);
    void group.ready.then(() => failed).then(end);
    return Promise.race([group.ready, failed]);
  }

  function orEnd(started: Ports | Error): Ports | Promise<never> {
    if (!(started instanceof Error)) return started;
    end(started);
    return NEVER;
  }

  // All stop before any starts, since one with the old config would turn away the work of one with the new.
  async function reload(text: string) {
    await running?.stop();
    const started = await start(text);
    if (started instanceof Error) return { ports: await start(textInUse).then(orEnd), refusal: started };
    textInUse = text;
    return { ports: started };
  }

  let isReady = false;
  const server = startGroup(keeper ? [{ name: "nats-server", start: () => keeper.start() }] : [], onLog, () => isReady);
  void server.ended.then(end);
  const ready = server.ready
    .then(() => start(textInUse))
    .catch((error: Error) => error)
    .then(orEnd);
  void ready.then(() => {
    isReady = true;
  });

  const ended = ending.promise.then(async (failure) => {
    await running?.stop();
    await server.stop();
    await nats.local?.leave();
    lock.release();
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

  function stop(): Promise<void> {
    end();
    return gone;
  }
  return { env: nats.env, ready, ended, reload, whileRunning, stop };
}
