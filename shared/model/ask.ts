import { APICallError, type LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { type Cap, type Meter, NO_TOKENS } from "#shared/domain/budget.js";
import { API_CLIENTS } from "./api-clients.js";
import type { Message, Reply, ToolSpec } from "./conversation.js";
import type { Endpoint } from "./endpoint.js";
import { watchForStall } from "./endpoint.js";
import {
  failureOfConnection,
  failureOfFilter,
  failureOfFlood,
  failureOfMissingKey,
  failureOfRefusal,
  failureOfStall,
  failureOfStreamError,
  type ProviderFailure,
} from "./failure.js";
import { ReplyCollector, sdkOptions, sdkPrompt, sdkTool } from "./sdk.js";
import { HIDDEN_PROMPT_TOKENS, inputOf, jsonBytes, openRequest, tokensToCharge } from "./tokens.js";

export interface Question {
  endpoint: Endpoint;
  meter: Meter;
  /** `system` and `tools` must stay the same throughout a conversation. */
  system: string;
  tools: ToolSpec[];
  messages: Message[];
  /** Asks for an answer in words, although the conversation has tools. */
  forbidToolCalls?: boolean;
  maxOutputTokens?: number;
  signal: AbortSignal;
}

export type Answer =
  | { ended: "reply"; reply: Reply; isFromOllama: boolean }
  | { ended: "cap"; cap: Cap }
  | { ended: "provider"; failure: ProviderFailure }
  | { ended: "aborted" };

/** Some models refuse a higher limit than the usual one. One that is told to think hard needs the room. */
export function outputWanted({ effort }: Endpoint): number {
  return effort === "high" || effort === "xhigh" || effort === "max" ? 16_384 : 8192;
}

/** A reply this much longer than its limit allows comes from a server that ignores the limit. */
const MAX_BYTES_PER_TOKEN = 64;

/** One metered request, never retried. It runs no tools and does not count tool calls. */
export async function askModel(question: Question): Promise<Answer> {
  const { endpoint, meter, system, messages, signal } = question;
  const missingKey = failureOfMissingKey(endpoint);
  if (missingKey) return { ended: "provider", failure: missingKey };
  if (signal.aborted) return { ended: "aborted" };

  const tools = question.tools.map(sdkTool);
  const requestBytes = jsonBytes([system, tools, messages]);
  const inputTokens = boundFromLastReport(messages) ?? requestBytes + HIDDEN_PROMPT_TOKENS;
  const wanted = question.maxOutputTokens ?? outputWanted(endpoint);
  const grant = await openRequest(meter, { model: endpoint.model, inputTokens, maxOutputTokens: wanted });
  if (!grant.granted) return { ended: "cap", cap: grant.cap };

  const { maxOutputTokens } = grant;
  const { collected, failure, wasRefused } = await request(endpoint, {
    prompt: sdkPrompt(system, messages),
    tools,
    toolChoice: question.forbidToolCalls ? { type: "none" } : undefined,
    maxOutputTokens,
    abortSignal: signal,
    providerOptions: sdkOptions(endpoint, [system, tools]),
  });
  const { reported } = collected.usage;
  // A call that the provider could not read was generated all the same, and is the model's to make again.
  const isGarbled = failure?.kind === "garbled";
  if (isGarbled) collected.finish = "garbled";
  const sizes = { requestBytes, replyBytes: Math.max(collected.bytes, isGarbled ? failure.bytes : 0) };
  const ending = { isComplete: !failure, isCutOff: collected.finish === "cut_off" };
  const charged = tokensToCharge({ reported, ...ending, ...sizes, limits: { inputTokens, maxOutputTokens } });
  await meter.closeRequest(wasRefused && !isGarbled ? NO_TOKENS : charged);
  if (!failure || isGarbled) {
    return {
      ended: "reply",
      reply: collected.reply(inputOf(reported) || undefined),
      isFromOllama: collected.isFromOllama,
    };
  }
  return signal.aborted ? { ended: "aborted" } : { ended: "provider", failure };
}

/** The last size that the provider reported, plus at most a token for each byte added since. */
function boundFromLastReport(messages: Message[]): number | undefined {
  const index = messages.findLastIndex((message) => message.role === "assistant" && message.prompt_tokens);
  const reply = messages[index];
  return reply?.role === "assistant" ? (reply.prompt_tokens ?? 0) + jsonBytes(messages.slice(index)) : undefined;
}

async function request(
  endpoint: Endpoint,
  call: LanguageModelV3CallOptions & { maxOutputTokens: number; abortSignal: AbortSignal },
): Promise<{ collected: ReplyCollector; failure?: ProviderFailure; wasRefused?: boolean }> {
  const model = await API_CLIENTS[endpoint.api].adapter(endpoint);
  const collected = new ReplyCollector();
  const stall = watchForStall(endpoint.stallTimeoutMs);
  const over = new AbortController();
  let hasBegun = false;
  try {
    const { stream } = await model.doStream({
      ...call,
      abortSignal: AbortSignal.any([call.abortSignal, stall.signal, over.signal]),
      // Every event is a sign of life, also those that the adapter has no use for.
      includeRawChunks: true,
    });
    hasBegun = true;
    for await (const event of stream) {
      stall.heard();
      collected.add(event);
      if (collected.bytes > call.maxOutputTokens * MAX_BYTES_PER_TOKEN)
        return { collected, failure: failureOfFlood(endpoint, call.maxOutputTokens) };
    }
    if (collected.finish === "filtered") return { collected, failure: failureOfFilter(endpoint) };
    if (collected.finish && collected.error === undefined) return { collected };
    return {
      collected,
      failure: failureOfStreamError(endpoint, collected.error ?? new Error("the stream ended early")),
    };
  } catch (error) {
    if (stall.signal.aborted) return { collected, failure: failureOfStall(endpoint) };
    if (hasBegun || call.abortSignal.aborted) return { collected, failure: failureOfStreamError(endpoint, error) };
    return { collected, failure: failureBeforeReply(endpoint, error), wasRefused: true };
  } finally {
    stall.stop();
    over.abort();
  }
}

function failureBeforeReply(endpoint: Endpoint, error: unknown): ProviderFailure {
  if (!APICallError.isInstance(error) || !error.statusCode) return failureOfConnection(endpoint, error);
  const { statusCode: status, responseHeaders: headers = {}, responseBody: body = error.message } = error;
  return status < 300 ? failureOfStreamError(endpoint, error) : failureOfRefusal(endpoint, { status, headers, body });
}
