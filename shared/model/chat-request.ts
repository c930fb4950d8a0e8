// Shapes a chat request for one provider, whether the built-in agent or the gateway sends it.
import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import type { Endpoint } from "./endpoint.js";
import { effortOf, type ProviderRow, rowOf, takesCacheKey } from "./providers.js";

const messageSchema = z.looseObject({
  role: z.string().optional(),
  content: z.union([z.string(), z.array(z.looseObject({}))]).nullish(),
  tool_calls: z.array(z.looseObject({})).nullish(),
});
type ChatMessage = z.infer<typeof messageSchema>;

const bodySchema = z.looseObject({ messages: z.array(messageSchema) });

/** Gemini's word for a call that the model has not signed. */
const UNSIGNED = { google: { thought_signature: "skip_thought_signature_validator" } };

/** `body` has `max_tokens`, and any reasoning as `reasoning_content`. */
export function shapeChatRequest(body: unknown, endpoint: Endpoint): Record<string, unknown> {
  const { messages: given, max_tokens, ...settings } = bodySchema.parse(body);
  const row = rowOf(endpoint);
  const effort = effortOf(endpoint);
  const messages = alternating(given.map((message) => withCallsShaped(withReasoningShaped(message, row), row)));
  const cacheKey = () => cacheKeyOf(settings.tools, given[0]?.role === "user" ? "" : given[0]);
  return {
    ...settings,
    messages: row.cachesToMarks?.test(endpoint.model) ? withCacheMarks(messages) : messages,
    [row.limitField ?? "max_tokens"]: max_tokens,
    stream_options: settings.stream && !row.refusesStreamOptions ? { include_usage: true } : undefined,
    ...(takesCacheKey(endpoint, "chat") && { prompt_cache_key: settings.prompt_cache_key ?? cacheKey() }),
    ...(effort &&
      (row.nestsEffort ? { reasoning_effort: undefined, reasoning: { effort } } : { reasoning_effort: effort })),
  };
}

/** The same for all requests that begin alike. */
export function cacheKeyOf(...prefix: unknown[]): string {
  return `nightkeep-${hashOf(prefix, 16)}`;
}

/** `reasoning_field` is Nightkeep's own note of where the reasoning came. */
function withReasoningShaped(message: ChatMessage, row: ProviderRow): ChatMessage {
  const { reasoning_content: text, reasoning_field: came, ...rest } = message;
  const field = row.reasoningField ?? (typeof came === "string" ? came : "reasoning_content");
  if (row.needsWithCalls === "reasoning" && message.tool_calls?.length) return { ...rest, [field]: text ?? "" };
  // The details hold the same text, with its signature.
  if (!text || field === "none" || rest.reasoning_details) return rest;
  if (field !== "content") return { ...rest, [field]: text };
  return { ...rest, content: [{ type: "thinking", thinking: [{ type: "text", text }] }, ...partsOf(rest)] };
}

function withCallsShaped(message: ChatMessage, { hasShortCallIds, needsWithCalls }: ProviderRow): ChatMessage {
  const shaped = (id: unknown) => (!hasShortCallIds || /^[a-z\d]{9}$/i.test(String(id)) ? id : hashOf(id ?? "", 9));
  if (message.role === "tool") return { ...message, tool_call_id: shaped(message.tool_call_id) };
  const tool_calls = message.tool_calls?.map((call, index) => ({
    ...(needsWithCalls === "signature" && index === 0 && { extra_content: UNSIGNED }),
    ...call,
    id: shaped(call.id),
  }));
  return tool_calls ? { ...message, tool_calls } : message;
}

function partsOf({ content }: ChatMessage): Record<string, unknown>[] {
  return typeof content === "string" ? (content ? [{ type: "text", text: content }] : []) : (content ?? []);
}

/** Mistral's API, and many models' templates on any server, refuse the user's words after a tool's or the user's own. */
function alternating(messages: ChatMessage[]): ChatMessage[] {
  const joined: ChatMessage[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    const follows = message.role === "user" && (last?.role === "user" || last?.role === "tool");
    if (follows && typeof last.content === "string" && typeof message.content === "string") {
      joined[joined.length - 1] = { ...last, content: `${last.content}\n\n${message.content}` };
    } else joined.push(message);
  }
  return joined;
}

/** One mark follows what all tasks share, and one the conversation so far. An agent's own marks stand. */
function withCacheMarks(messages: ChatMessage[]): ChatMessage[] {
  if (messages.some((message) => message.cache_control || partsOf(message).some((part) => part.cache_control)))
    return messages;
  return messages.map((message, index) => {
    const parts = partsOf(message);
    const isMarked = index === messages.length - 1 || (index === 0 && message.role === "system");
    if (!isMarked || parts.length === 0) return message;
    return { ...message, content: parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } }) };
  });
}
