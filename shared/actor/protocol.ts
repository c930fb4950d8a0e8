import type { MessagePort, Worker } from "node:worker_threads";
import type { Endpoint } from "comlink";
import type { Exit } from "./child.js";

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
