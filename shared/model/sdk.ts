// To and from the AI SDK's shapes.
import type {
  LanguageModelV3FunctionTool,
  LanguageModelV3Message,
  LanguageModelV3StreamPart,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import { z } from "zod";
import { ChatReasoning } from "./chat-reply.js";
import { cacheKeyOf } from "./chat-request.js";
import { type Message, parseJson, type Reply, replySchema, type ToolSpec } from "./conversation.js";
import { type Ending, endingOf } from "./ending.js";
import type { Endpoint } from "./endpoint.js";
import { effortOf, takesCacheKey } from "./providers.js";
import { UsageReader } from "./usage.js";

const CACHE_UP_TO_HERE = { anthropic: { cacheControl: { type: "ephemeral" } } };

/** Anthropic caches only up to a mark: one follows what all tasks share, and one the conversation so far. */
export function sdkPrompt(system: string, messages: Message[]): LanguageModelV3Message[] {
  const conversation = messages.map(sdkMessage).filter(({ content }) => content.length > 0);
  return [
    { role: "system", content: system, providerOptions: CACHE_UP_TO_HERE },
    ...conversation.slice(0, -1),
    ...conversation
      .slice(-1)
      .map((last) => ({ ...last, providerOptions: { ...last.providerOptions, ...CACHE_UP_TO_HERE } })),
  ];
}

/** For the Responses API and Anthropic's. A chat request gets the same in `shapeChatRequest`. */
export function sdkOptions(endpoint: Endpoint, prefix: unknown): SharedV3ProviderOptions {
  const effort = effortOf(endpoint);
  return {
    openai: {
      // Without this, later requests would refer to earlier replies in OpenAI's store instead of holding them.
      store: false,
      promptCacheKey: takesCacheKey(endpoint, "responses") ? cacheKeyOf(prefix) : undefined,
      // The adapter drops the effort for a model that it does not know to reason.
      ...(effort && { reasoningEffort: effort, forceReasoning: true, reasoningSummary: null }),
    },
    anthropic: effort === "none" ? { thinking: { type: "disabled" } } : { effort },
  };
}

export function sdkTool({ name, description, parameters }: ToolSpec): LanguageModelV3FunctionTool {
  const { $schema: _, ...schema } = z.toJSONSchema(parameters, { io: "input", target: "draft-7" });
  // Both sides describe JSON Schema draft 7, each with types of its own.
  const inputSchema = schema as LanguageModelV3FunctionTool["inputSchema"];
  return { type: "function", name, description, inputSchema };
}

function sdkMessage(message: Message): LanguageModelV3Message {
  switch (message.role) {
    case "user":
      return { role: "user", content: [{ type: "text", text: message.text }] };
    case "assistant":
      return { role: "assistant", content: acceptedParts(message).map(sdkPart), providerOptions: message.echo };
    case "tool":
      return {
        role: "tool",
        content: message.results.map(({ id, name, ok, text }) => ({
          type: "tool-result",
          toolCallId: id,
          toolName: name,
          output: { type: ok ? "text" : "error-text", value: text },
        })),
      };
  }
}

/** Providers refuse blank text, and reasoning that leads to nothing, even where they wrote it. */
function acceptedParts(reply: Reply): Reply["parts"] {
  const parts = reply.parts.filter((part) => part.type !== "text" || part.text.trim() !== "");
  return parts.slice(0, parts.findLastIndex(({ type }) => type !== "reasoning") + 1);
}

const argumentsSchema = z.record(z.string(), z.unknown()).catch({});

function sdkPart(part: Reply["parts"][number]) {
  if (part.type !== "tool_call") return { type: part.type, text: part.text, providerOptions: part.echo };
  // Providers refuse a history that holds malformed arguments.
  const input = argumentsSchema.parse(parseJson(part.input));
  return { type: "tool-call" as const, toolCallId: part.id, toolName: part.name, input, providerOptions: part.echo };
}

const remarksSchema = z.object({
  error: z.unknown().optional(),
  x_groq: z.object({ error: z.unknown().optional() }).nullish().catch(undefined),
  system_fingerprint: z.unknown().optional(),
});

/** Collects a streamed reply. What it holds is of use even when the stream breaks off, since that is paid for too. */
export class ReplyCollector {
  bytes = 0;
  finish: Ending | undefined;
  error: unknown;
  isFromOllama = false;
  readonly usage = new UsageReader();
  readonly #reasoning = new ChatReasoning();
  readonly #parts = new Map<string, { type: string; text?: string; echo?: unknown; [field: string]: unknown }>();

  add(event: LanguageModelV3StreamPart): void {
    switch (event.type) {
      case "raw": {
        this.usage.add(event.rawValue);
        this.#reasoning.add(event.rawValue);
        const remarks = remarksSchema.safeParse(event.rawValue).data;
        // The adapter's own event for an error has lost some of its fields.
        this.error ??= remarks?.error || remarks?.x_groq?.error || undefined;
        this.isFromOllama ||= remarks?.system_fingerprint === "fp_ollama";
        break;
      }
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
      case "finish": {
        const { unified, raw } = event.finishReason;
        const hasCalls = [...this.#parts.values()].some(({ type }) => type === "tool_call");
        // An adapter also reports a finish, with no reason and no usage, for a stream that merely stopped.
        const reason = unified === "content-filter" ? unified : (raw ?? (unified === "other" ? undefined : unified));
        this.finish = reason === undefined ? undefined : endingOf(reason, hasCalls);
        if (this.finish === "broken") this.error ??= new Error(`the model ended with "${reason}"`);
        break;
      }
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
      garbled: this.finish === "garbled" || undefined,
      echo: this.#reasoning.echo,
      prompt_tokens: promptTokens,
    });
  }
}
