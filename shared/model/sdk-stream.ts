import type { LanguageModelV3StreamPart, LanguageModelV3Usage } from "@ai-sdk/provider";
import { NO_TOKENS, type TokenCount } from "#shared/domain/budget.js";
import { type Reply, replySchema } from "./conversation.js";
import { tokenCount } from "./tokens.js";

/** Collects a streamed reply. What it holds is of use even when the stream breaks off, since that is paid for too. */
export class ReplyCollector {
  bytes = 0;
  reported: TokenCount = NO_TOKENS;
  finish: "complete" | "cut_off" | "filtered" | undefined;
  error: unknown;
  readonly #parts = new Map<string, { type: string; text?: string; echo?: unknown; [field: string]: unknown }>();

  add(event: LanguageModelV3StreamPart): void {
    switch (event.type) {
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = event.type.startsWith("text") ? "text" : "reasoning";
        const key = `${type} ${event.id}`;
        const before = this.#parts.get(key);
        const delta = "delta" in event ? event.delta : "";
        this.bytes += Buffer.byteLength(delta);
        this.#parts.set(key, {
          type,
          text: (before?.text ?? "") + delta,
          echo: event.providerMetadata ?? before?.echo,
        });
        break;
      }
      case "tool-input-start":
        this.bytes += event.toolName.length;
        break;
      case "tool-input-delta":
        this.bytes += Buffer.byteLength(event.delta);
        break;
      case "tool-call": {
        const { toolCallId: id, toolName: name, input, providerMetadata: echo } = event;
        this.#parts.set(`call ${this.#parts.size}`, { type: "tool_call", id, name, input, echo });
        break;
      }
      case "finish":
        this.reported = tokensOf(event.usage);
        if (event.finishReason.unified === "length") this.finish = "cut_off";
        else if (event.finishReason.unified === "content-filter") this.finish = "filtered";
        // An adapter also reports a finish, with no reason and no usage, for a stream that merely stopped.
        else if (event.finishReason.unified !== "other" || event.finishReason.raw) this.finish = "complete";
        if (event.finishReason.unified === "error") this.error ??= new Error("the model failed");
        break;
      case "error":
        this.error ??= event.error;
        break;
    }
  }

  reply(promptTokens: number | undefined): Reply {
    const parts = [...this.#parts.values()];
    return replySchema.parse({
      role: "assistant",
      parts,
      cut_off: this.finish === "cut_off",
      prompt_tokens: promptTokens,
    });
  }
}

function tokensOf({ inputTokens, outputTokens }: LanguageModelV3Usage): TokenCount {
  return tokenCount({
    input: inputTokens.noCache ?? inputTokens.total,
    cachedInput: inputTokens.cacheRead,
    cacheWrite: inputTokens.cacheWrite,
    output: outputTokens.total,
  });
}
