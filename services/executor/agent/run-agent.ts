import { isProblem } from "#shared/base/problem.js";
import { clipEvent } from "#shared/domain/transcript.js";
import { runBuiltin } from "./builtin.js";
import { runExternal } from "./external.js";
import type { AgentHost, AgentJob, AgentOutcome } from "./job.js";

/** Runs one agent step to its end. No process of the agent's is left when this returns. */
export async function runAgent(job: AgentJob, host: AgentHost, signal: AbortSignal): Promise<AgentOutcome> {
  const program = job.agent.preset ?? job.agent.command;
  const run = program ? runExternal.bind(null, program) : runBuiltin;
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), job.timeoutMs);
  try {
    const outcome = await run(job, withBoundedEvents(host), AbortSignal.any([signal, timeout.signal]));
    return outcome.ended === "aborted" && !signal.aborted ? { ended: "timeout" } : outcome;
  } catch (error) {
    if (isProblem(error)) return { ended: "error", reason: error.message };
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

// Spelled out, because a Comlink proxy has no properties to spread.
function withBoundedEvents(host: AgentHost): AgentHost {
  return {
    record: (event) => host.record(clipEvent(event)),
    checkpoint: (state, filesMayHaveChanged) => host.checkpoint(state, filesMayHaveChanged),
    search: (where, query) => host.search(where, query),
    noteContext: (kind, tokens) => host.noteContext(kind, tokens),
    remaining: () => host.remaining(),
    openRequest: (request) => host.openRequest(request),
    closeRequest: (tokens) => host.closeRequest(tokens),
    takeToolCall: () => host.takeToolCall(),
  };
}
