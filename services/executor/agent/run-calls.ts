import { type Reply, type ToolCall, type ToolResult, toolCallsOf } from "#shared/model/conversation.js";
import { understood } from "./call-names.js";
import { saysStuck } from "./claims.js";
import type { ToolOutput } from "./files.js";
import { finishIn, summaryOf } from "./finish.js";
import type { AgentHost, AgentJob } from "./job.js";
import { runTool } from "./tools.js";

const OVER_THE_CAP = { ok: false, text: "Not run: over the cap." };

/**
 * Runs a reply's calls in order, but `finish` last. Each is counted before it runs. A malformed call counts too, which
 * bounds a model that keeps making them. A `finish` that runs no command is the answer, and so is free.
 */
export async function runCalls(
  reply: Reply,
  job: AgentJob,
  host: AgentHost,
  signal: AbortSignal,
): Promise<ToolResult[]> {
  const given = toolCallsOf(reply);
  const calls = given.map(understood);
  const finishOf = (call: ToolCall) => (job.brief.type === "implementation" ? finishIn(call) : undefined);
  const outputs = new Map<ToolCall, ToolOutput>();

  /** What a `finish` gives without running anything, if that is settled already. */
  function settled(call: ToolCall): ToolOutput | undefined {
    const finish = finishOf(call);
    if (!finish) return undefined;
    const hasFailed = [...outputs.values()].some(({ ok, needsAttention }) => !ok || needsAttention);
    if (hasFailed && !saysStuck(summaryOf(finish)))
      return { ok: false, text: "Not finished, because of the result of another call." };
    return finish.check?.trim() && !saysStuck(summaryOf(finish)) ? undefined : { ok: true, text: "Finished." };
  }

  const last = calls.findLast(finishOf);
  for (const call of [...calls.filter((each) => !finishOf(each)), ...(last ? [last] : [])]) {
    if (signal.aborted) break;
    const known = settled(call);
    if (!known && !(await host.takeToolCall())) {
      outputs.set(call, OVER_THE_CAP);
      continue;
    }
    const { id, name, input } = call;
    await host.record({ type: "tool_call", id, name, input });
    const output =
      known ?? (await runTool(call, { job, host, signal, wasCutOff: reply.cut_off && call === calls.at(-1) }));
    await host.record({ type: "tool_result", id, ok: output.ok, text: output.text });
    outputs.set(call, output);
  }
  const refused = [...outputs.values()].filter((output) => output === OVER_THE_CAP).length;
  if (refused > 0) await host.record({ type: "note", text: `Tool calls over the cap, not run: ${refused}.` });
  const notRun = { ok: false, text: "Not run: only the last finish counts." };
  return calls.map((call, index) => {
    const { ok, text } = outputs.get(call) ?? notRun;
    return { id: call.id, name: given[index]?.name ?? call.name, ok, text };
  });
}
