import { ContextWindow } from "#shared/model/context-window.js";
import { correctionFor, isHollow, type Message, type Reply, textOf, toolCallsOf } from "#shared/model/conversation.js";
import { withWrittenCalls } from "#shared/model/written-calls.js";
import { toolNamed, understood } from "./call-names.js";
import { readRepoGuide } from "./files.js";
import { finishIn, summaryOf } from "./finish.js";
import type { AgentHost, AgentJob, AgentOutcome } from "./job.js";
import { restoreMessages, saveState } from "./job.js";
import { ASK_FOR_REPORT, instructionsFor, taskPrompt } from "./prompt.js";
import { REPEAT_REASON, REPEAT_WARNING, repeatsOf } from "./repeats.js";
import { runCalls } from "./run-calls.js";
import { toolsFor } from "./tools.js";

const ASK_TO_CONTINUE = "Your reply was cut off at the output limit. Go on from there, and be brief.";
/** How often in a row a reply that is cut off or empty is asked for again. */
const MAX_SECOND_CHANCES = 2;

/**
 * The built-in agent. Its conversation is all of its state: the last message says what comes next, so a run resumes
 * from any checkpoint.
 */
export async function runBuiltin(job: AgentJob, host: AgentHost, signal: AbortSignal): Promise<AgentOutcome> {
  const { endpoint, brief } = job;
  const isResearch = brief.type === "research";
  const messages = job.resume ? restoreMessages(job.resume, endpoint.model) : [];
  if (messages.length === 0) messages.push(await opening(job, host, signal));
  const system = instructionsFor(brief.type, { hasFinishTool: true });
  const question = { meter: host, system, tools: toolsFor(job), messages, signal };
  const repeats = repeatsOf(job, signal);
  const context = new ContextWindow(endpoint, {
    onServed: (kind, tokens) => host.noteContext(kind, tokens),
    onShortened: (tokens) =>
      host.record({ type: "note", text: `The conversation was shortened to fit ${tokens} tokens.` }),
  });
  const soFar = () => ({ text: lastWords(messages), summary: lastSummary(messages) });
  let isLooping = false;

  while (!signal.aborted) {
    const last = messages.at(-1);
    let filesMayHaveChanged = false;
    if (last?.role === "tool" && last.results.some(({ name, ok }) => ok && toolNamed(name) === "finish")) {
      return { ended: "answered", text: lastSummary(messages) ?? "" };
    }
    if (last?.role !== "assistant") {
      const mustEnd = isLooping || (await host.remaining()).tool_calls === 0;
      // Without tools a model can change nothing more, so only a report is worth another request.
      if (mustEnd && !isResearch) return { ...limitMet(isLooping), ...soFar() };
      if (mustEnd && !wasReportAsked(messages)) messages.push({ role: "user", text: ASK_FOR_REPORT });
      const answer = await context.ask({ ...question, forbidToolCalls: mustEnd });
      if (answer.ended === "cap") return { ...answer, ...soFar() };
      if (answer.ended !== "reply") return answer;
      const isTool = (name: string) => question.tools.some((tool) => tool.name === toolNamed(name));
      messages.push(mustEnd ? answer.reply : withWrittenCalls(answer.reply, isTool));
    } else if (toolCallsOf(last).length > 0) {
      if (wasReportAsked(messages)) return { ...limitMet(isLooping), ...soFar() };
      const results = await runCalls(last, job, host, signal);
      if (signal.aborted) break;
      const verdict = await repeats.after(toolCallsOf(last), results);
      isLooping = verdict === "stop";
      const warning = verdict === "warn" ? `\n${REPEAT_WARNING}` : "";
      const latest = results.findLast(({ text }) => !text.startsWith("Not run")) ?? results.at(-1);
      if (latest) latest.text += `${warning}\n[Tool calls left: ${(await host.remaining()).tool_calls}]`;
      filesMayHaveChanged = !isResearch && results.some(({ name }) => toolNamed(name) !== "read");
      messages.push({ role: "tool", results });
    } else if (last.cut_off || isHollow(last)) {
      const reason = whyToGiveUp(repliesInARow(messages));
      if (reason) return { ended: "stopped", reason, ...soFar() };
      messages.push({ role: "user", text: isHollow(last) ? correctionFor(last) : ASK_TO_CONTINUE });
      continue;
    } else {
      return { ended: "answered", text: lastWords(messages) };
    }
    await host.checkpoint(saveState(endpoint.model, messages), filesMayHaveChanged);
    await recordWords(messages.at(-1), host);
  }
  return { ended: "aborted" };
}

function limitMet(isLooping: boolean) {
  return isLooping
    ? ({ ended: "stopped", reason: REPEAT_REASON } as const)
    : ({ ended: "cap", cap: "tool_calls" } as const);
}

async function opening(job: AgentJob, host: AgentHost, signal: AbortSignal): Promise<Message> {
  const [budget, repoGuide] = await Promise.all([host.remaining(), readRepoGuide(job.workspace, signal)]);
  const text = taskPrompt(job.brief, { budget, repoGuide, isRestart: job.resume !== undefined });
  await host.record({ type: "prompt", text });
  return { role: "user", text };
}

/** For replies of which none was an answer. A model that cannot write a call is corrected only once. */
function whyToGiveUp(replies: Reply[]): string | undefined {
  if (replies.filter(({ garbled }) => garbled).length > 1)
    return "The agent was stopped, as its tool calls could not be read.";
  if (replies.length <= MAX_SECOND_CHANCES) return undefined;
  return `The agent was stopped after ${replies.length} replies in a row that were empty or cut off.`;
}

async function recordWords(message: Message | undefined, host: AgentHost): Promise<void> {
  if (message?.role !== "assistant") return;
  if (textOf(message).trim()) await host.record({ type: "text", text: textOf(message) });
  const remark = message.garbled ? "held a tool call that could not be read" : "was empty";
  if (message.cut_off) await host.record({ type: "note", text: "The reply was cut off at its output limit." });
  else if (isHollow(message)) await host.record({ type: "note", text: `The reply ${remark}.` });
}

function wasReportAsked(messages: Message[]): boolean {
  return messages.some((message) => message.role === "user" && message.text === ASK_FOR_REPORT);
}

const repliesIn = (messages: Message[]) => messages.filter((message) => message.role === "assistant");

/** The replies since the last tool results: more than one if the model was asked again. */
function repliesInARow(messages: Message[]): Reply[] {
  return repliesIn(messages.slice(messages.findLastIndex(({ role }) => role === "tool") + 1));
}

function lastWords(messages: Message[]): string {
  const wordsIn = (replies: Reply[]) => replies.filter((reply) => !isHollow(reply)).map(textOf);
  return (
    wordsIn(repliesInARow(messages)).join("") || (wordsIn(repliesIn(messages)).findLast((text) => text.trim()) ?? "")
  );
}

/** From the latest `finish`, whether or not that was accepted. */
function lastSummary(messages: Message[]): string | undefined {
  const calls = repliesIn(messages).flatMap(toolCallsOf);
  const finish = calls.map((call) => finishIn(understood(call))).findLast(Boolean);
  return finish && summaryOf(finish);
}
