import { randomUUID } from "node:crypto";
import { createServer, type RequestListener } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { crashed, type Exit } from "#shared/actor/child.js";
import { runActor, type Self } from "#shared/actor/run-actor.js";
import { type Clock, type ClockSource, loadClock } from "#shared/base/clock.js";
import { isDiskFull, saysDiskIsFull } from "#shared/base/disk.js";
import { patient } from "#shared/base/patience.js";
import { messageOf } from "#shared/base/problem.js";
import { pause } from "#shared/base/wakeup.js";
import { type Bus, connectBus, requireNatsSettings } from "#shared/bus/connect.js";
import { isOutage } from "#shared/bus/errors.js";
import type { Config } from "#shared/config/config.js";
import type { Metrics } from "#shared/domain/metrics.js";
import { metricsTo, type Sample } from "#shared/domain/metrics.js";
import type { ServiceName } from "#shared/domain/service-names.js";
import { untilRemoved } from "#shared/sandbox/removals.js";
import { announcePresence } from "#shared/store/presence.js";
import { writeProbe } from "#shared/store/write-probe.js";
import { listen } from "./http-front.js";
import { createLogger, type Logger } from "./log.js";

/** What a service's main thread gives each of its actors at start. */
export interface ActorArgs {
  service: ServiceName;
  actor: string;
  config: Config;
  /** For threads that the actor starts itself: see `loadClock`. */
  clockSource: ClockSource;
  /** This process's own folder, locked against other copies of the service, and shared by its actors. */
  dataDir: string;
  /** Shared by all services on the same data folder. */
  cacheDir: string;
  /** Only for a service's first actor: it does what the process needs done once, so the main thread need not. */
  duties?: { instance: string; port: number; needsSandbox: boolean };
}

/** What an actor may ask of the main thread. */
export interface ActorHost {
  log(line: string): void;
  record(sample: Sample): void;
  forwardRequestsTo(port: number): void;
}

/** What the main thread may ask of an actor. */
export interface ActorApi {
  /** Why it cannot store now, if it cannot. */
  whyNotReady(): Promise<string | undefined>;
}

export interface ActorContext extends Pick<ActorArgs, "config" | "clockSource" | "dataDir" | "cacheDir"> {
  log: Logger;
  bus: Bus;
  clock: Clock;
  /** Aborts when the actor is asked to stop, or has crashed. */
  signal: AbortSignal;
  /** Unique to this life of this actor. */
  instance: string;
  metrics: Metrics;
  /** Runs work beside the actor's other work. Stopping waits for it, and if it throws the actor crashes. */
  spawn(work: () => Promise<void>): void;
  /** Takes every request to the service's port but `/healthz`, `/readyz` and `/metrics`. */
  serve(listener: RequestListener): Promise<void>;
}

type ActorSelf = Self<ActorArgs, ActorHost>;

const MAX_UNWRITTEN_LINES = 10_000;
/** Outages cost no restart, so this keeps a server that is up but unwell from being hammered. */
const OUTAGE_PAUSE_MS = 1000;
const WRITE_PROBE_MS = patient(2000);
/** A removal that takes longer ends with the thread, and the next sweep finishes it. */
const LAST_REMOVALS_MS = 3000;

function actorLogger({ args, host }: ActorSelf): Logger {
  let unwritten = 0;
  let dropped = 0;
  const log = createLogger({ service: args.service, actor: args.actor }, async (line) => {
    if (unwritten >= MAX_UNWRITTEN_LINES) {
      dropped += 1;
      return;
    }
    unwritten += 1;
    await host.log(line);
    unwritten -= 1;
    if (unwritten > 0 || dropped === 0) return;
    log.warn({ dropped }, "Log lines were dropped, because they came faster than standard output took them");
    dropped = 0;
  });
  return log;
}

async function waitForBus({ args, signal }: ActorSelf, log: Logger): Promise<Bus> {
  let wasAway = false;
  function onStatus(isConnected: boolean, detail: string): void {
    if (!isConnected) log.warn({ detail }, "Waiting for NATS");
    else if (wasAway) log.info("Connected to NATS");
    wasAway = !isConnected;
  }
  return connectBus({
    ...requireNatsSettings(process.env),
    replicas: args.config.nats.replicas,
    name: `${args.service}.${args.actor}`,
    wait: true,
    signal,
    onStatus: args.duties && onStatus,
    onStuck: (cause) => log.warn({ event: "nats_stuck" }, cause),
  });
}

async function serve(self: ActorSelf, listener: RequestListener): Promise<void> {
  await self.host.forwardRequestsTo(await listen(createServer({ keepAliveTimeout: 0 }, listener), "127.0.0.1", 0));
}

/** Makes this thread one of a service's actors. It is ready when `body` resolves. */
export function serviceActor(body: (context: ActorContext) => Promise<void>): void {
  let opened: Bus | undefined;

  function explain(error: unknown): Exit {
    const isAway = isOutage(error) || opened?.isWorking === false || saysDiskIsFull(error);
    return isAway ? { reason: "interrupted", error: new Error(messageOf(error)) } : crashed(error);
  }

  runActor<ActorArgs, ActorHost>(async (self): Promise<ActorApi> => {
    const { service, config, clockSource, dataDir, cacheDir, duties } = self.args;
    const { signal } = self;
    const log = actorLogger(self);
    const metrics = metricsTo((sample) => void self.host.record(sample));
    if (duties?.needsSandbox) await (await import("#shared/sandbox/probe.js")).probeSandbox();
    const bus = await waitForBus(self, log);
    opened = bus;
    self.onStop(() => bus.close());

    const running = new Set<Promise<void>>();
    function spawn(work: () => Promise<void>): void {
      const done = Promise.resolve().then(work).catch(fail);
      running.add(done);
      void done.finally(() => running.delete(done));
    }
    function fail(error: unknown): void {
      if (signal.aborted) {
        log.debug({ err: error }, "Work ended with an error while the actor was stopping");
        return;
      }
      const exit = explain(error);
      if (exit.reason === "interrupted") self.onStop(() => pause(OUTAGE_PAUSE_MS));
      self.exit(exit);
    }
    self.onStop(async () => {
      // Without NATS no work can be put down properly, and leases free it anyway.
      while (running.size > 0 && bus.isWorking) await Promise.race([Promise.all(running), pause(OUTAGE_PAUSE_MS)]);
      await Promise.race([untilRemoved(), sleep(LAST_REMOVALS_MS, undefined, { ref: false })]);
    });

    if (duties) {
      const { instance, port } = duties;
      spawn(() => announcePresence(bus, { service, instance, port, config_hash: config.hash }, signal));
    }
    const clock = await loadClock(clockSource);
    const instance = `${service}-${randomUUID().slice(0, 13)}`;
    const context = { config, log, bus, clock, clockSource, signal, dataDir, cacheDir, instance, metrics, spawn };
    await body({ ...context, serve: (listener) => serve(self, listener) }).catch(fail);

    const write = writeProbe(bus, instance);
    async function whyNotReady(): Promise<string | undefined> {
      if (isDiskFull(dataDir)) return "the disk is full";
      if (!bus.isWorking) return "waiting for NATS";
      const refusal = "NATS does not store";
      const written =
        duties &&
        write().then(
          () => undefined,
          () => refusal,
        );
      return Promise.race([written, sleep(WRITE_PROBE_MS, refusal, { ref: false })]);
    }
    return { whyNotReady };
  }, explain);
}
