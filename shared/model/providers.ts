// How providers differ, beyond the API that they speak. Their errors are told apart in failure.ts.
import type { Effort, ProviderKind } from "#shared/config/model-schema.js";
import type { Endpoint } from "./endpoint.js";

/** Where a chat message holds the model's reasoning. `content` is a part of the content, and `none` is nowhere. */
export type ReasoningField = "reasoning_content" | "reasoning" | "content" | "none";

export interface ProviderRow {
  /** The host and port by which it is known, unless the config gives its `kind`. */
  address?: RegExp;
  /** The name of the output limit in a chat request, if not `max_tokens`. */
  limitField?: "max_completion_tokens";
  /** Where it takes reasoning back. Unset: in the field in which it came. */
  reasoningField?: ReasoningField;
  /** It refuses a tool call in the history that comes without reasoning, or without a signature. */
  needsWithCalls?: "reasoning" | "signature";
  /** It refuses a call's id that is not nine letters and digits. */
  hasShortCallIds?: true;
  /** It reports a stream's usage unasked, and refuses fields that it does not know. */
  refusesStreamOptions?: true;
  /** It takes `prompt_cache_key`, which leads requests with one prefix to one cache. */
  takesCacheKey?: true;
  /** Its models that cache only up to a `cache_control` mark. */
  cachesToMarks?: RegExp;
  /** It takes `reasoning: { effort }` in place of `reasoning_effort`. */
  nestsEffort?: true;
  /** Its nearest level, for each that it lacks. */
  efforts?: Partial<Record<Effort, string>>;
  /** It drops the start of a prompt that is too long, and says nothing. */
  cutsPrompts?: true;
}

const UP_TO_HIGH = { minimal: "low", xhigh: "high", max: "high" };

export const PROVIDERS: Record<ProviderKind, ProviderRow> = {
  openai: {
    address: /(^|\.)openai(\.azure)?\.com$/,
    limitField: "max_completion_tokens",
    reasoningField: "none",
    takesCacheKey: true,
  },
  anthropic: { address: /^api\.anthropic\.com$/, efforts: { minimal: "low" } },
  gemini: {
    address: /^generativelanguage\.googleapis\.com$/,
    reasoningField: "none",
    needsWithCalls: "signature",
    efforts: { xhigh: "high", max: "high" },
  },
  openrouter: {
    address: /(^|\.)openrouter\.ai$/,
    reasoningField: "reasoning",
    cachesToMarks: /^~?(anthropic\/|qwen\/|google\/gemini)/,
    nestsEffort: true,
    efforts: { max: "xhigh" },
  },
  groq: { address: /^api\.groq\.com$/, reasoningField: "reasoning", efforts: UP_TO_HIGH },
  cerebras: { address: /^api\.cerebras\.ai$/, reasoningField: "reasoning", efforts: UP_TO_HIGH },
  mistral: {
    address: /\.mistral\.ai$/,
    reasoningField: "content",
    hasShortCallIds: true,
    refusesStreamOptions: true,
    takesCacheKey: true,
    efforts: { max: "xhigh" },
  },
  deepseek: { address: /^api\.deepseek\.com$/, reasoningField: "reasoning_content", needsWithCalls: "reasoning" },
  ollama: { address: /:11434$/, reasoningField: "reasoning", efforts: UP_TO_HIGH, cutsPrompts: true },
  "llama.cpp": { reasoningField: "reasoning_content" },
  // Routers name Anthropic's models as OpenRouter does, and pass the marks on.
  other: { cachesToMarks: /^anthropic\// },
};

export function kindOf({ kind: given, baseUrl, model }: Endpoint): ProviderKind {
  if (given) return given;
  const { host } = new URL(baseUrl);
  const kinds = Object.keys(PROVIDERS) as ProviderKind[];
  return (
    kinds.find((kind) => PROVIDERS[kind].address?.test(host)) ?? (/^(o\d|gpt-[5-9])/.test(model) ? "openai" : "other")
  );
}

export function rowOf(endpoint: Endpoint): ProviderRow {
  return PROVIDERS[kindOf(endpoint)];
}

/** The configured effort, in the provider's word for it. */
export function effortOf(endpoint: Endpoint): string | undefined {
  const { api, effort } = endpoint;
  const { efforts } = api === "anthropic" ? PROVIDERS.anthropic : rowOf(endpoint);
  return effort && (efforts?.[effort] ?? effort);
}

/** The key is part of the Responses API, so there only a provider that is known to lack it goes without. */
export function takesCacheKey(endpoint: Endpoint, api: "chat" | "responses"): boolean {
  return rowOf(endpoint).takesCacheKey ?? (api === "responses" && kindOf(endpoint) === "other");
}
