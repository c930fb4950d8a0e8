import { MessageChannel, type MessagePort } from "node:worker_threads";
import { expose } from "comlink";
import type { Piscina } from "piscina";
import { endpointOf } from "#shared/actor/child.js";
import { deferred } from "#shared/base/deferred.js";
import { packageFile } from "#shared/base/paths.js";
import { patient } from "#shared/base/patience.js";
import type { SandboxResult } from "#shared/sandbox/result.js";
import type { AgentHost, AgentJob, AgentOutcome } from "../agent/job.js";
import type { CommandHost, CommandJob } from "./run-command.js";

/** How a pool thread is told to stop. Ending the thread instead would leave its sandbox unreaped. */
export interface Stoppable {
  untilStopped(): Promise<void>;
}

/** What a pool thread is sent. The job's host, which is also Stoppable, answers on `port`. */
export interface PoolMessage<Job> {
  job: Job;
  port: MessagePort;
}

const IDLE_THREAD_MS = 20_000;
/** A thread that has not stopped this long after it was told to is spinning, and is ended. */
const STOP_GRACE_MS = patient(10_000);
/** The thread keeps the job's time limit itself. This is for one that cannot. */
const OVERTIME_MS = patient(120_000);
const MAX_TIMER_MS = 2 ** 31 - 1;

/** The threads in which commands and agents run. A job whose thread dies rejects. */
export class StepPool {
  #piscina: Promise<Piscina> | undefined;

  constructor(private readonly size: number) {}

  runCommand(job: CommandJob, host: CommandHost, signal: AbortSignal): Promise<SandboxResult> {
    return this.#run("command", job, host, signal);
  }

  runAgent(job: AgentJob, host: AgentHost, signal: AbortSignal): Promise<AgentOutcome> {
    return this.#run("agent", job, host, signal);
  }

  /** Has a thread load the agent's code, which takes about as long as a checkout. */
  async warmUp(): Promise<void> {
    this.#piscina ??= this.#open();
    const piscina = await this.#piscina;
    if (piscina.threads.length === 0) await piscina.run({}, { name: "load" });
  }

  async #run<Result>(name: string, job: { timeoutMs: number }, host: object, signal: AbortSignal): Promise<Result> {
    this.#piscina ??= this.#open();
    const piscina = await this.#piscina;
    signal.throwIfAborted();
    const { port1, port2: port } = new MessageChannel();
    const stopped = deferred<void>();
    const kill = new AbortController();
    const timers = [setTimeout(stop, Math.min(job.timeoutMs + OVERTIME_MS, MAX_TIMER_MS))];
    function stop(): void {
      stopped.resolve();
      timers.push(setTimeout(() => kill.abort("the step's thread did not stop"), STOP_GRACE_MS));
    }
    signal.addEventListener("abort", stop);
    expose({ ...host, untilStopped: () => stopped.promise } satisfies Stoppable, endpointOf(port1));
    try {
      const message: PoolMessage<typeof job> = { job, port };
      return await piscina.run(message, { name, transferList: [port], signal: kill.signal });
    } finally {
      signal.removeEventListener("abort", stop);
      for (const timer of timers) clearTimeout(timer);
      port1.close();
    }
  }

  async #open(): Promise<Piscina> {
    const { Piscina } = await import("piscina");
    const piscina = new Piscina({
      filename: packageFile("dist/services/executor/pool/step.worker.js"),
      minThreads: 0,
      maxThreads: this.size,
      idleTimeout: IDLE_THREAD_MS,
      // Otherwise an idle thread blocks, and cannot finish closing what its last job opened.
      atomics: "disabled",
      recordTiming: false,
      // A sandbox's pipe is closed by its Socket, and a tracking thread would close that number again when it ends.
      trackUnmanagedFds: false,
    });
    // A thread that dies between jobs has cost nothing, and the next job starts another.
    return piscina.on("error", () => {});
  }
}
