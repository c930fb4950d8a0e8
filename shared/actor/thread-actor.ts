import { type ResourceLimits, Worker } from "node:worker_threads";
import { expose, wrap } from "comlink";
import { deferred } from "#shared/base/deferred.js";
import { patient } from "#shared/base/patience.js";
import { repeat } from "#shared/base/repeat.js";
import { type ActorSide, type Child, crashed, type Exit, endpointOf, errorOf, type SupervisorSide } from "./child.js";

export interface ThreadActorOptions {
  /** A module that calls `runActor`. */
  file: string;
  args?: unknown;
  /** Functions that the actor may call on this thread. */
  host?: object;
  /** Calls that may be unanswered at once. */
  mailboxSize?: number;
  pingIntervalMs?: number;
  maxMissedPings?: number;
  resourceLimits?: ResourceLimits;
}

export type CallResult<T> = { ok: true; value: T } | { ok: false; reason: "mailbox_full" | "exited" };

export type Methods<Api> = { [Name in keyof Api]: (...args: never[]) => unknown };

export interface ThreadActor<Api extends Methods<Api>> extends Child {
  /** Calls are handled one at a time, in order. What the method throws is thrown here, and the actor lives on. */
  call<Name extends keyof Api & string>(
    method: Name,
    ...args: Parameters<Api[Name]>
  ): Promise<CallResult<Awaited<ReturnType<Api[Name]>>>>;
}

/** A thread answers nothing while it loads its code, which on a slow host takes minutes. */
const TIMES_LONGER_TO_START = 20;

/** Starts one life of an actor in a thread of its own. */
export function startThreadActor<Api extends Methods<Api>>(options: ThreadActorOptions): ThreadActor<Api> {
  const { mailboxSize = 64, pingIntervalMs = patient(10_000), maxMissedPings = 3 } = options;
  const worker = new Worker(options.file, {
    workerData: options.args,
    resourceLimits: options.resourceLimits,
    // Node would go on tracking a descriptor that a Socket has closed, and at the thread's end close its next owner's.
    trackUnmanagedFds: false,
  });
  const endpoint = endpointOf(worker);
  const actor = wrap<ActorSide>(endpoint);
  const started = deferred();
  const exited = deferred<Exit>();
  const unanswered = new Set<(result: CallResult<never>) => void>();
  let exit: Exit | undefined;
  let hasExited = false;
  let hasStarted = false;
  let missedPings = 0;

  const supervisorSide: SupervisorSide<object | undefined> = {
    host: options.host,
    started() {
      hasStarted = true;
      missedPings = 0;
      started.resolve();
    },
    exiting(given, errorName) {
      const error = errorOf(given);
      if (error && errorName) error.name = errorName;
      exit ??= given;
    },
  };
  expose(supervisorSide, endpoint);

  function terminate(why: Exit): void {
    exit ??= why;
    void worker.terminate();
  }

  // Ticks are counted, not time: a frozen or starved process misses its own ticks too, and so blames no actor.
  const pinging = new AbortController();
  const interval = { afterMs: pingIntervalMs };
  void repeat({ signal: pinging.signal, first: interval }, () => {
    if (missedPings >= maxMissedPings * (hasStarted ? 1 : TIMES_LONGER_TO_START)) terminate({ reason: "unresponsive" });
    missedPings += 1;
    void actor.ping().then(() => {
      missedPings = 0;
    });
    return interval;
  });

  worker.on("error", (error) => {
    exit ??= crashed(error);
  });
  worker.on("exit", (code) => {
    hasExited = true;
    pinging.abort();
    for (const answer of unanswered) answer({ ok: false, reason: "exited" });
    exited.resolve(exit ?? crashed(new Error(`The thread exited with code ${code}`)));
  });

  return {
    started: started.promise,
    exited: exited.promise,
    askToStop: () => void actor.stop(),
    kill: () => terminate({ reason: "killed" }),
    async call(method, ...args) {
      if (hasExited) return { ok: false, reason: "exited" };
      if (unanswered.size >= mailboxSize) return { ok: false, reason: "mailbox_full" };
      const death = deferred<CallResult<never>>();
      unanswered.add(death.resolve);
      // Types do not cross threads: `Api` is the caller's word for what the actor's module returns.
      const reply = actor.call(method, args).then((value) => ({ ok: true as const, value: value as never }));
      return Promise.race([reply, death.promise]).finally(() => unanswered.delete(death.resolve));
    },
  };
}
