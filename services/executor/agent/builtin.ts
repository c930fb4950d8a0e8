import { askModel } from "#shared/model/ask.js";
import { type Message, type Reply, type ToolResult, textOf, toolCallsOf } from "#shared/model/conversation.js";
import { readRepoGuide } from "./files.js";
import type { AgentHost, AgentJob, AgentOutcome } from "./job.js";
import { restoreMessages, saveState } from "./job.js";
import { ASK_FOR_REPORT, instructionsFor, taskPrompt } from "./prompt.js";
import { runTool, toolsFor } from "./tools.js";

const ASK_TO_CONTINUE = "Your reply was cut off at the output limit. Go on from there, and be brief.";
const MAX_CONTINUATIONS = 2;

/**
 * The built-in agent. Its conversation is all of its state: the last message says what comes next, so a run resumes
 * from any checkpoint.
 */
export async function runBuiltin(job: AgentJob, host: AgentHost, signal: AbortSignal): Promise<AgentOutcome> {
  const { endpoint, brief } = job;
  const messages = job.resume ? restoreMessages(job.resume, endpoint.model) : [];
  if (messages.length === 0) messages.push(await opening(job, host, signal));
  const question = {
    endpoint,
    meter: host,
    system: instructionsFor(brief.type),
    tools: toolsFor(job),
    messages,
    signal,
  };

  while (!signal.aborted) {
    const last = messages.at(-1);
    const isOutOfCalls = (await host.remaining()).tool_calls === 0;
    let filesMayHaveChanged = false;
    if (last?.role !== "assistant") {
      // Without tools a model can change nothing more, so only a report is worth another request.
      if (isOutOfCalls && brief.type !== "research")
        return { ended: "cap", cap: "tool_calls", text: lastWords(messages) };
      if (isOutOfCalls && !wasReportAsked(messages)) messages.push({ role: "user", text: ASK_FOR_REPORT });
      const answer = await askModel({ ...question, forbidToolCalls: isOutOfCalls });
      if (answer.ended === "cap") return { ...answer, text: lastWords(messages) };
      if (answer.ended !== "reply") return answer;
      messages.push(answer.reply);
    } else if (toolCallsOf(last).length > 0) {
      if (wasReportAsked(messages)) return { ended: "cap", cap: "tool_calls", text: lastWords(messages) };
      const results = await runCalls(last, job, host, signal);
      if (signal.aborted) break;
      filesMayHaveChanged = brief.type !== "research" && results.some(({ name }) => name !== "read");
      messages.push({ role: "tool", results });
    } else if (last.cut_off && continuedReplies(messages).length <= MAX_CONTINUATIONS) {
      messages.push({ role: "user", text: ASK_TO_CONTINUE });
      continue;
    } else {
      return { ended: "answered", text: lastWords(messages) };
    }
    await host.checkpoint(saveState(endpoint.model, messages), filesMayHaveChanged);
    await recordWords(messages.at(-1), host);
  }
  return { ended: "aborted" };
}

async function opening(job: AgentJob, host: AgentHost, signal: AbortSignal): Promise<Message> {
  const [budget, repoGuide] = await Promise.all([host.remaining(), readRepoGuide(job.workspace, signal)]);
  const text = taskPrompt(job.brief, { budget, repoGuide, isRestart: job.resume !== undefined });
  await host.record({ type: "prompt", text });
  return { role: "user", text };
}

/** In order, each counted before it runs. A malformed call counts too, which bounds a model that keeps making them. */
async function runCalls(reply: Reply, job: AgentJob, host: AgentHost, signal: AbortSignal): Promise<ToolResult[]> {
  const calls = toolCallsOf(reply);
  const results: ToolResult[] = [];
  for (const call of calls) {
    if (signal.aborted || !(await host.takeToolCall())) break;
    const { id, name, input } = call;
    await host.record({ type: "tool_call", id, name, input });
    const wasCutOff = reply.cut_off && call === calls.at(-1);
    const { ok, text } = await runTool(call, { job, host, signal, wasCutOff });
    await host.record({ type: "tool_result", id, ok, text });
    results.push({ id, name, ok, text });
  }
  const refused = calls.slice(results.length);
  if (refused.length > 0 && !signal.aborted) {
    await host.record({ type: "note", text: `Tool calls over the cap, not run: ${refused.length}.` });
  }
  const last = results.at(-1);
  if (last) last.text += `\n[Tool calls left: ${(await host.remaining()).tool_calls}]`;
  return [...results, ...refused.map(({ id, name }) => ({ id, name, ok: false, text: "Not run: over the cap." }))];
}

async function recordWords(message: Message | undefined, host: AgentHost): Promise<void> {
  if (message?.role !== "assistant") return;
  if (textOf(message).trim()) await host.record({ type: "text", text: textOf(message) });
  if (message.cut_off) await host.record({ type: "note", text: "The reply was cut off at its output limit." });
}

function wasReportAsked(messages: Message[]): boolean {
  return messages.some((message) => message.role === "user" && message.text === ASK_FOR_REPORT);
}

/** The replies since the last tool results: more than one if a reply was cut off and continued. */
function continuedReplies(messages: Message[]): Reply[] {
  const start = messages.findLastIndex(({ role }) => role === "tool") + 1;
  return messages.slice(start).filter((message) => message.role === "assistant");
}

function lastWords(messages: Message[]): string {
  const earlier = messages.filter((message) => message.role === "assistant").map(textOf);
  return continuedReplies(messages).map(textOf).join("") || (earlier.findLast((text) => text.trim()) ?? "");
}
