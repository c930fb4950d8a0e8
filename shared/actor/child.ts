import type { MessagePort, Worker } from "node:worker_threads";
import type { Endpoint } from "comlink";
/** Why a child ended. */
export type Exit =
  /** It finished its work, or stopped when asked. */
  | { reason: "normal" }
  | { reason: "crashed"; error: Error }
  /** It stopped answering pings, and was killed. */
  | { reason: "unresponsive" }
  /** It did not stop in time when asked. */
  | { reason: "killed" }
  /** Something that it depends on is away. That is not its fault, so its restart is not counted. */
  | { reason: "interrupted"; error: Error };

/** One life of something supervised: a thread or a process. Neither promise ever rejects. */
export interface Child {
  /** Resolves once the child is ready, so never if it exits first. */
  started: Promise<void>;
  exited: Promise<Exit>;
  askToStop(): void;
  kill(): void;
}

export interface ChildSpec {
  name: string;
  /** `permanent` (the default) is always restarted, `transient` unless it ended normally, `temporary` never. */
  restart?: "permanent" | "transient" | "temporary";
  /** How long it may take to stop before it is killed. */
  shutdownMs: number;
  start(): Child;
}

export function crashed(thrown: unknown): Exit {
  return { reason: "crashed", error: thrown instanceof Error ? thrown : new Error(String(thrown)) };
}

export function errorOf(exit: Exit): Error | undefined {
  return "error" in exit ? exit.error : undefined;
}

/** Ask, wait, kill. */
export async function shutDown(child: Child, shutdownMs: number): Promise<Exit> {
  const timer = setTimeout(() => child.kill(), shutdownMs);
  child.askToStop();
  const exit = await child.exited;
  clearTimeout(timer);
  return exit;
}

/** What an actor's thread exposes to its supervisor. Only `call` goes through the mailbox. */
export interface ActorSide {
  ping(): void;
  stop(): void;
  call(method: string, args: unknown[]): Promise<unknown>;
}

/** What the supervisor's thread exposes to an actor. */
export interface SupervisorSide<Host> {
  started(): void;
  /** The name travels beside the error, because cloning keeps only the names of built-in errors. */
  exiting(exit: Exit, errorName?: string): void;
  host: Host;
}

/** Comlink speaks the browser's events. Both directions share the thread's own port, which is drained at exit. */
export function endpointOf(port: Worker | MessagePort): Endpoint {
  return {
    postMessage: (message, transfers) => port.postMessage(message, transfers),
    addEventListener: (_type, listener) => port.on("message", (data) => listener({ data })),
    // A listener lives exactly as long as its thread.
    removeEventListener: () => {},
  };
}
