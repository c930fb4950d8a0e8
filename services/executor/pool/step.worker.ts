import type { MessagePort } from "node:worker_threads";
import { type Remote, wrap } from "comlink";
import { endpointOf } from "#shared/actor/child.js";
import type { SandboxResult } from "#shared/sandbox/result.js";
import type { AgentHost, AgentJob, AgentOutcome } from "../agent/job.js";
import { type CommandHost, type CommandJob, runCommand } from "./run-command.js";
import type { PoolMessage, Stoppable } from "./step-pool.js";

function connect<Host>(port: MessagePort): [Remote<Host>, AbortSignal] {
  const endpoint = endpointOf(port);
  const stop = new AbortController();
  void wrap<Stoppable>(endpoint)
    .untilStopped()
    .finally(() => stop.abort());
  return [wrap<Host>(endpoint), stop.signal];
}

export function command({ job, port }: PoolMessage<CommandJob>): Promise<SandboxResult> {
  return runCommand(job, ...connect<CommandHost>(port));
}

export async function agent({ job, port }: PoolMessage<AgentJob>): Promise<AgentOutcome> {
  const [host, signal] = connect<AgentHost>(port);
  const { runAgent } = await import("../agent/run-agent.js");
  return runAgent(job, host, signal);
}

export async function load(): Promise<void> {
  await import("../agent/run-agent.js");
}

// Piscina loads the default export of a new thread's file before it gives that thread any job.
export default command;
