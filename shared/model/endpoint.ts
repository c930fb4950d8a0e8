import type { LanguageModelV3 } from "@ai-sdk/provider";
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

interface ApiClient {
  /** The AI SDK's adapter, which makes one request and never retries. Each is large, so it is loaded when needed. */
  adapter(endpoint: Endpoint): Promise<LanguageModelV3>;
  headers(apiKey: string | undefined): Record<string, string>;
  /** Below the base URL. */
  modelsPath: string;
}

const OPENAI: Omit<ApiClient, "adapter"> = {
  headers: (apiKey) => ({ ...(apiKey && { authorization: `Bearer ${apiKey}` }) }),
  modelsPath: "/models",
};

export const API_CLIENTS: Record<ModelApi, ApiClient> = {
  "openai-chat": {
    ...OPENAI,
    async adapter(endpoint) {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      return createOpenAICompatible({
        ...adapterSettings(endpoint),
        apiKey: endpoint.apiKey,
        // The adapter files Gemini's thought signatures under this name, and sends back only those under "google".
        name: "google",
        includeUsage: true,
        transformRequestBody: ({ max_tokens, ...body }) => ({ ...body, [chatLimitField(endpoint)]: max_tokens }),
      }).chatModel(endpoint.model);
    },
  },
  "openai-responses": {
    ...OPENAI,
    async adapter(endpoint) {
      const { createOpenAI } = await import("@ai-sdk/openai");
      return createOpenAI(adapterSettings(endpoint)).responses(endpoint.model);
    },
  },
  anthropic: {
    headers: (apiKey) => ({ "anthropic-version": "2023-06-01", ...(apiKey && { "x-api-key": apiKey }) }),
    modelsPath: "/models?limit=1000",
    async adapter(endpoint) {
      const { createAnthropic } = await import("@ai-sdk/anthropic");
      return createAnthropic(adapterSettings(endpoint)).messages(endpoint.model);
    },
  },
};

function adapterSettings({ baseUrl, apiKey }: Endpoint) {
  // A redirect would carry the key to a host that the config does not name.
  const fetchWithoutRedirects: typeof fetch = (url, init) => fetch(url, { ...init, redirect: "manual" });
  // An adapter that is given no key or URL takes one from the environment.
  return { baseURL: baseUrl, apiKey: apiKey ?? "none", fetch: fetchWithoutRedirects };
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

/** A timer that gives up on a provider that has gone silent. */
export function watchForStall(timeoutMs: number) {
  const stall = new AbortController();
  const timer = setTimeout(() => stall.abort(), timeoutMs);
  return { signal: stall.signal, heard: () => timer.refresh(), stop: () => clearTimeout(timer) };
}
