import type { LanguageModelV3FunctionTool, LanguageModelV3Message } from "@ai-sdk/provider";
import { z } from "zod";
import { type Message, parseJson, type Reply, type ToolSpec } from "./conversation.js";

const CACHE_UP_TO_HERE = { anthropic: { cacheControl: { type: "ephemeral" } } };

/** Anthropic caches only up to a mark: one follows what all tasks share, and one the conversation so far. */
export function sdkPrompt(system: string, messages: Message[]): LanguageModelV3Message[] {
  const conversation = messages.map(sdkMessage).filter(({ content }) => content.length > 0);
  return [
    { role: "system", content: system, providerOptions: CACHE_UP_TO_HERE },
    ...conversation.slice(0, -1),
    ...conversation.slice(-1).map((last) => ({ ...last, providerOptions: CACHE_UP_TO_HERE })),
  ];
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
      return { role: "assistant", content: acceptedParts(message).map(sdkPart) };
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
