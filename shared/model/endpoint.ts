import type { ProviderConfig } from "../config/config.js";
import { Problem } from "../domain/problem.js";

export type Api = ProviderConfig["api"];

/** Where and how to reach one model. It holds the real key, so it is never logged, stored or put in a sandbox. */
export interface Endpoint {
  provider: string;
  api: Api;
  /** Up to and including the version, with no slash at the end. */
  baseUrl: string;
  apiKey?: string | undefined;
  /** The variable that should hold the key. Unset for a server that needs none. */
  apiKeyEnv?: string | undefined;
  model: string;
  /** How long the provider may stay silent before its request is given up. */
  stallTimeoutMs: number;
}

export function endpointFor(provider: ProviderConfig, model = provider.models[0], env = process.env): Endpoint {
  if (!model) throw new Problem(`Provider "${provider.name}" has no model.`, "Name one in its `models`.");
  const baseUrl = provider.baseUrl.replace(/\/+$/, "");
  // Anthropic's own tools take a base URL without the version, so people write it both ways.
  const lacksVersion = provider.api === "anthropic" && !/\/v\d+$/.test(baseUrl);
  return {
    provider: provider.name,
    api: provider.api,
    baseUrl: lacksVersion ? `${baseUrl}/v1` : baseUrl,
    apiKey: (provider.apiKeyEnv && env[provider.apiKeyEnv]?.trim()) || undefined,
    apiKeyEnv: provider.apiKeyEnv,
    model,
    stallTimeoutMs: 180_000,
  };
}

/** OpenAI's newer models refuse `max_tokens`, and many other servers know no other name for it. */
export function chatLimitField({ baseUrl, model }: Endpoint): "max_tokens" | "max_completion_tokens" {
  const isOpenAi = /(^|\.)openai(\.azure)?\.com$/.test(new URL(baseUrl).hostname) || /^(o\d|gpt-[5-9])/.test(model);
  return isOpenAi ? "max_completion_tokens" : "max_tokens";
}
