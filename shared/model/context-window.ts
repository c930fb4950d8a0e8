import type { ProviderKind } from "#shared/config/model-schema.js";
import { type Answer, askModel, outputWanted, type Question } from "./ask.js";
import type { Endpoint } from "./endpoint.js";
import { failureOfContext, type ProviderFailure, withRateAsLasting } from "./failure.js";
import { kindOf, rowOf } from "./providers.js";
import { sdkTool } from "./sdk.js";
import { servedContext } from "./served-context.js";
import { shortened } from "./shorten.js";
import { BYTES_PER_TOKEN, jsonBytes } from "./tokens.js";

/** A request that is too long costs nothing, but a provider that always says so must not be asked for ever. */
const MAX_REFUSALS = 5;
const SHARE_FOR_REPLY = 0.25;
const LEAST_FOR_REPLY = 1024;
/** A request that cannot be made shorter than this owes its size to its own task. */
const USUAL_LEAST_INPUT = 8000;
/** No text of ours has this many bytes to a token, so a provider that counts so few has not read it all. */
const IMPLAUSIBLE_BYTES_PER_TOKEN = 6;

export interface ContextListener {
  /** The server has said, or shown, how large its context is. */
  onServed?(kind: ProviderKind, tokens: number): Promise<void>;
  onShortened?(tokens: number): Promise<void>;
}

/** Keeps one conversation within its model's context, as the config, the server and the provider's errors give that. */
export class ContextWindow {
  #tokens: number;
  #maxOutput = Number.POSITIVE_INFINITY;
  #hasAskedServer = false;

  constructor(
    private endpoint: Endpoint,
    private readonly listener: ContextListener = {},
  ) {
    this.#tokens = endpoint.context ?? Number.POSITIVE_INFINITY;
  }

  /** Like `askModel`, but shortens `question.messages` in place where they do not fit. */
  async ask(question: Omit<Question, "endpoint">): Promise<Answer> {
    if (!this.#hasAskedServer) await this.#askServer(question.signal);
    const wanted = () => Math.min(question.maxOutputTokens ?? outputWanted(this.endpoint), this.#maxOutput);
    let refusal: { failure: ProviderFailure; size: number } | undefined;
    for (let refusals = 0; ; refusals++) {
      const input = await this.#fit(question, wanted());
      const maxOutputTokens = Math.min(wanted(), Math.max(this.#tokens - input, this.#replyRoom(wanted())));
      const size = input + maxOutputTokens;
      if (refusal && (size >= refusal.size || refusals > MAX_REFUSALS))
        return {
          ended: "provider",
          failure: input > USUAL_LEAST_INPUT ? refusal.failure : withRateAsLasting(refusal.failure),
        };
      if (rowOf(this.endpoint).cutsPrompts && input > this.#tokens)
        return { ended: "provider", failure: failureOfContext(this.endpoint, this.#tokens) };

      const answer = await askModel({ ...question, endpoint: this.endpoint, maxOutputTokens });
      const failure = answer.ended === "reply" ? await this.#silentCut(question, answer, input) : failureIn(answer);
      if (failure?.kind !== "too_long") return answer;
      refusal = { failure, size };
      if (failure.maxOutput) this.#maxOutput = failure.maxOutput;
      // A limit that the request seemed to meet shows only that the estimate is too low.
      else
        this.#tokens = Math.min(
          this.#tokens,
          failure.limit && failure.limit < size ? failure.limit : Math.floor(input * 0.8),
        );
    }
  }

  #replyRoom(wanted: number): number {
    return Math.min(wanted, Math.max(LEAST_FOR_REPLY, Math.ceil(this.#tokens * SHARE_FOR_REPLY)));
  }

  /** Gives the size of the input afterwards. */
  async #fit(question: Omit<Question, "endpoint">, wanted: number): Promise<number> {
    const { messages } = question;
    const room = this.#tokens - this.#replyRoom(wanted);
    const before = estimateOf(question);
    if (before <= room) return before;
    const shorter = shortened(messages, jsonBytes(messages) - (before - room) * BYTES_PER_TOKEN);
    if (!shorter) return before;
    messages.splice(0, messages.length, ...shorter);
    await this.listener.onShortened?.(this.#tokens);
    return estimateOf(question);
  }

  async #askServer(signal: AbortSignal): Promise<void> {
    this.#hasAskedServer = true;
    const served = await servedContext(this.endpoint, signal);
    if (served) await this.#serves(served);
  }

  async #serves(tokens: number): Promise<void> {
    this.#tokens = Math.min(this.#tokens, tokens);
    await this.listener.onServed?.(kindOf(this.endpoint), tokens);
  }

  /** A reply to a prompt that lost its goal on the way is no reply. */
  async #silentCut(question: Omit<Question, "endpoint">, answer: Answer & { ended: "reply" }, input: number) {
    if (answer.isFromOllama && !rowOf(this.endpoint).cutsPrompts) {
      this.endpoint = { ...this.endpoint, kind: "ollama" };
      await this.#askServer(question.signal);
      if (input > this.#tokens) return failureOfContext(this.endpoint, this.#tokens);
    }
    // Servers cut a prompt to their context or to half of it, which is a power of two.
    const counted = answer.reply.prompt_tokens ?? 0;
    const power = 2 ** Math.round(Math.log2(counted));
    const isRound = power >= 2048 && Math.abs(counted - power) <= 8;
    if (!isRound || bytesOf(question) <= counted * IMPLAUSIBLE_BYTES_PER_TOKEN) return undefined;
    await this.#serves(power);
    return failureOfContext(this.endpoint, power);
  }
}

const failureIn = (answer: Answer) => (answer.ended === "provider" ? answer.failure : undefined);

function bytesOf({ system, tools, messages }: Omit<Question, "endpoint">): number {
  return jsonBytes([system, tools.map(sdkTool), messages]);
}

/** It leans high. Text with more tokens than that shows in what the provider last reported. */
function estimateOf(question: Omit<Question, "endpoint">): number {
  const reported = question.messages.map((message) => (message.role === "assistant" && message.prompt_tokens) || 0);
  return Math.max(Math.ceil(bytesOf(question) / BYTES_PER_TOKEN), ...reported);
}
