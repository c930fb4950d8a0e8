import { deferred } from "#shared/base/deferred.js";
import { type Child, type ChildSpec, crashed, type Exit, shutDown } from "./child.js";

export type SupervisorEnd =
  { reason: "stopped" } | { reason: "start_failed" | "too_many_restarts"; child: string; exit: Exit };

export interface SupervisorOptions {
  /** More restarts than this within `periodMs`, over all children, end the supervisor. */
  maxRestarts: number;
  periodMs: number;
  /** This long after it begins to end, it kills every child that is left. */
  stopWithinMs?: number;
  onExit?(child: string, exit: Exit, willRestart: boolean): void;
}

export interface Supervisor {
  /** True once every child has started; false if the supervisor ended first. */
  started: Promise<boolean>;
  /** Resolves when no child is left. */
  ended: Promise<SupervisorEnd>;
  /** False while a child is starting or restarting, and from the moment that the supervisor begins to end. */
  isReady(): boolean;
  stop(): Promise<SupervisorEnd>;
}

/** A `one_for_one` supervisor: children start in order, restart each on its own, and stop in reverse. */
export function supervise(specs: ChildSpec[], options: SupervisorOptions): Supervisor {
  const living = new Map<ChildSpec, Child>();
  const starting = new Set(specs);
  const ended = deferred<SupervisorEnd>();
  let restartTimes: number[] = [];
  let isEnding = false;

  async function end(why: SupervisorEnd): Promise<void> {
    if (isEnding) return;
    isEnding = true;
    const deadline = performance.now() + (options.stopWithinMs ?? Number.POSITIVE_INFINITY);
    for (const spec of specs.toReversed()) {
      const child = living.get(spec);
      if (child) await shutDown(child, Math.max(0, Math.min(spec.shutdownMs, deadline - performance.now())));
    }
    ended.resolve(why);
  }

  function takeRestart(): boolean {
    const now = performance.now();
    restartTimes = [...restartTimes.filter((time) => now - time < options.periodMs), now];
    return restartTimes.length <= options.maxRestarts;
  }

  function decide(spec: ChildSpec, exit: Exit, hasStarted: boolean) {
    if (isEnding) return "leave";
    const isFault = exit.reason !== "normal" && exit.reason !== "interrupted";
    if (isFault && !hasStarted) return "start_failed";
    if (spec.restart === "temporary" || (spec.restart === "transient" && exit.reason === "normal")) return "leave";
    return exit.reason === "interrupted" || takeRestart() ? "restart" : "too_many_restarts";
  }

  async function live(spec: ChildSpec, onStarted: () => void): Promise<Exit> {
    starting.add(spec);
    try {
      const child = spec.start();
      living.set(spec, child);
      void child.started.then(onStarted);
      return await child.exited;
    } catch (error) {
      return crashed(error);
    } finally {
      living.delete(spec);
    }
  }

  async function keep(spec: ChildSpec, releaseNext: () => void): Promise<void> {
    let hasStarted = false;
    const onStarted = () => {
      hasStarted = true;
      starting.delete(spec);
      releaseNext();
    };
    for (;;) {
      const exit = await live(spec, onStarted);
      const decision = decide(spec, exit, hasStarted);
      options.onExit?.(spec.name, exit, decision === "restart");
      if (decision === "restart" && !isEnding) continue;
      if (decision !== "leave" && decision !== "restart") void end({ reason: decision, child: spec.name, exit });
      starting.delete(spec);
      return releaseNext();
    }
  }

  async function startInOrder(): Promise<boolean> {
    for (const spec of specs) {
      if (!isEnding) await new Promise<void>((releaseNext) => void keep(spec, releaseNext));
    }
    return !isEnding;
  }

  return {
    started: startInOrder(),
    ended: ended.promise,
    isReady: () => !isEnding && starting.size === 0,
    stop() {
      void end({ reason: "stopped" });
      return ended.promise;
    },
  };
}
