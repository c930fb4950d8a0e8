import { type ChildSpec, type Exit, errorOf } from "#shared/actor/child.js";
import { type Supervisor, supervise } from "#shared/actor/supervisor.js";
import { startThreadActor, type ThreadActor } from "#shared/actor/thread-actor.js";
import { packageFile } from "#shared/base/paths.js";
import { pause } from "#shared/base/wakeup.js";
import type { ActorApi, ActorArgs, ActorHost } from "./actor-link.js";
import type { Logger } from "./log.js";
import type { MetricRegistry } from "./metric-registry.js";

export interface ActorSpec extends Pick<ChildSpec, "name" | "restart"> {
  /** The built module that calls `serviceActor`, from the package's root. */
  file: string;
  shutdownMs?: number;
}

export interface ServiceActors extends Supervisor {
  whyNotReady(): Promise<string | undefined>;
  /** Where the actor that called `serve` listens. */
  port(): number | undefined;
}

export interface Outlets {
  log: Logger;
  writeLine(line: string): void;
  metrics: MetricRegistry;
}

const RESTART_BUDGET = { maxRestarts: 5, periodMs: 60_000 };
const SHUTDOWN_MS = 15_000;
const READINESS_MS = 3000;
/** A small nursery keeps an idle thread small. A leak ends one actor, not the machine. */
const HEAP = { maxYoungGenerationSizeMb: 6, maxOldGenerationSizeMb: 2048 };

/** Runs a service's actors under one supervisor, and carries their logs and metrics to the outlets. */
export function startActors(specs: ActorSpec[], args: Omit<ActorArgs, "actor">, outlets: Outlets): ServiceActors {
  const { log, metrics } = outlets;
  const living = new Map<string, ThreadActor<ActorApi>>();
  let serving: { actor: string; port: number } | undefined;

  function start({ name: actor, file }: ActorSpec, isFirst: boolean): ThreadActor<ActorApi> {
    const host: ActorHost = {
      log: outlets.writeLine,
      record: (samples) => samples.forEach(metrics.record),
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
    if (reason === "interrupted") log.warn({ actor, cause: err?.message }, `NATS is away, so ${actor} waits for it`);
    else if (reason === "killed") log.warn({ actor }, `Killed ${actor}, which did not stop in time`);
    else if (willRestart) log.error({ actor, reason, err }, `Restarting ${actor}`);
  }

  const supervisor = supervise(
    specs.map((spec, index) => ({ shutdownMs: SHUTDOWN_MS, ...spec, start: () => start(spec, index === 0) })),
    { ...RESTART_BUDGET, onExit },
  );

  async function whyNotReady(): Promise<string | undefined> {
    if (!supervisor.isReady()) return "starting, stopping or waiting for NATS";
    const answers = Promise.all([...living.values()].map((actor) => actor.call("isConnected")));
    const answered = await Promise.race([answers, pause(READINESS_MS)]);
    if (!answered?.every((answer) => answer.ok)) return "an actor is not answering";
    return answered.every((answer) => answer.value) ? undefined : "waiting for NATS";
  }

  return { ...supervisor, whyNotReady, port: () => serving?.port };
}
