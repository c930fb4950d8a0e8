import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { expose, type Remote, wrap } from "comlink";
import { deferred } from "#shared/base/deferred.js";
import { type ActorSide, crashed, type Exit, endpointOf, errorOf, type SupervisorSide } from "./child.js";

/** An actor's view of itself. */
export interface Self<Args, Host> {
  args: Args;
  host: Remote<Host>;
  /** Aborts when the actor begins to end, for whatever reason. */
  signal: AbortSignal;
  /** Adds work to do before the thread ends. The last added runs first. */
  onStop(cleanUp: () => unknown): void;
  exit(exit: Exit): void;
}

/** An actor that ends by itself has no supervisor timing it, so it bounds its own clean-up. */
const CLEAN_UP_MS = 5000;

/**
 * Makes this thread an actor. It has started when `init` resolves, with the methods that callers may use.
 * `explain` says what an uncaught error means.
 */
export function runActor<Args, Host>(
  init: (self: Self<Args, Host>) => Promise<object>,
  explain: (error: unknown) => Exit = crashed,
): void {
  if (!parentPort) throw new Error("An actor runs only in a thread that startThreadActor started");
  const endpoint = endpointOf(parentPort);
  const supervisor = wrap<SupervisorSide<Host>>(endpoint);
  const ending = new AbortController();
  setMaxListeners(0, ending.signal);
  const cleanUps: (() => unknown)[] = [];
  const methods = deferred<object>();
  let mailbox: Promise<unknown> = Promise.resolve();

  async function cleanUp(): Promise<unknown[]> {
    const errors: unknown[] = [];
    for (let next = cleanUps.pop(); next; next = cleanUps.pop()) {
      try {
        await next();
      } catch (error) {
        errors.push(error);
      }
    }
    return errors;
  }

  async function end(exit: Exit, wasAsked = false): Promise<void> {
    if (ending.signal.aborted) return;
    ending.abort();
    const errors = await (wasAsked ? cleanUp() : Promise.race([cleanUp(), sleep(CLEAN_UP_MS, [])]));
    const outcome = exit.reason === "normal" && errors.length > 0 ? explain(errors[0]) : exit;
    void supervisor.exiting(outcome, errorOf(outcome)?.name);
    process.exit();
  }

  const actorSide: ActorSide = {
    ping() {},
    stop: () => void end({ reason: "normal" }, true),
    call(method, args) {
      const reply = mailbox.then(async () => Reflect.get(await methods.promise, method)(...args));
      mailbox = reply.catch(() => {});
      return reply;
    },
  };
  expose(actorSide, endpoint);

  const fail = (error: unknown) => void end(explain(error));
  process.on("uncaughtException", fail);
  init({
    args: workerData,
    // Comlink's types promise a property, though a path through its proxy can be called directly.
    host: supervisor.host as unknown as Remote<Host>,
    signal: ending.signal,
    onStop: (work) => void cleanUps.push(work),
    exit: (exit) => void end(exit),
  }).then((api) => {
    methods.resolve(api);
    if (!ending.signal.aborted) void supervisor.started();
  }, fail);
}
