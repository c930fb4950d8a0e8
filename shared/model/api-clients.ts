import type { LanguageModelV3 } from "@ai-sdk/provider";
import { fetchOutside } from "#shared/base/http.js";
import type { ModelApi } from "#shared/config/config.js";
import { shapeChatRequest } from "./chat-request.js";
import type { Endpoint } from "./endpoint.js";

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
        transformRequestBody: (body) => shapeChatRequest(body, endpoint),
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

function adapterSettings({ baseUrl, apiKey, stallTimeoutMs }: Endpoint) {
  // A redirect would carry the key to a host that the config does not name.
  const fetchWithoutRedirects: typeof globalThis.fetch = (url, init) =>
    fetchOutside(url, { ...init, redirect: "manual" }, stallTimeoutMs);
  // An adapter that is given no key or URL takes one from the environment.
  return { baseURL: baseUrl, apiKey: apiKey ?? "none", fetch: fetchWithoutRedirects };
}
