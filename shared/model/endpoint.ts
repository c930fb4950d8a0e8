import type { ModelApi, ProviderConfig } from "#shared/config/config.js";

/** Where and how to reach one model. It holds the real key, so it is never logged, stored or put in a sandbox. */
export interface Endpoint {
  provider: string;
  api: ModelApi;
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
  const { name, api, baseUrl, apiKeyEnv, stallTimeoutMs } = provider;
  const apiKey = (apiKeyEnv && env[apiKeyEnv]?.trim()) || undefined;
  return { provider: name, api, baseUrl, apiKey, apiKeyEnv, model, stallTimeoutMs };
}

/** OpenAI's newer models refuse `max_tokens`, and many other servers know no other name for it. */
export function chatLimitField({ baseUrl, model }: Endpoint): "max_tokens" | "max_completion_tokens" {
  const isOpenAi = /(^|\.)openai(\.azure)?\.com$/.test(new URL(baseUrl).hostname) || /^(o\d|gpt-[5-9])/.test(model);
  return isOpenAi ? "max_completion_tokens" : "max_tokens";
}
