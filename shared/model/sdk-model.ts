import type { LanguageModelV3 } from "@ai-sdk/provider";
import { chatLimitField, type Endpoint } from "./endpoint.js";

/** A redirect would carry the key to a host that the config does not name. */
const fetchWithoutRedirects: typeof fetch = (url, init) => fetch(url, { ...init, redirect: "manual" });

/**
 * The AI SDK's adapter for an endpoint. Adapters make one request and never retry. Each is large, so only the one in
 * use is loaded.
 */
export async function sdkModel(endpoint: Endpoint): Promise<LanguageModelV3> {
  // An adapter that is given no key or URL takes one from the environment.
  const settings = { baseURL: endpoint.baseUrl, apiKey: endpoint.apiKey ?? "none", fetch: fetchWithoutRedirects };
  switch (endpoint.api) {
    case "anthropic": {
      const { createAnthropic } = await import("@ai-sdk/anthropic");
      return createAnthropic(settings).messages(endpoint.model);
    }
    case "openai-responses": {
      const { createOpenAI } = await import("@ai-sdk/openai");
      return createOpenAI(settings).responses(endpoint.model);
    }
    case "openai-chat": {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      return createOpenAICompatible({
        ...settings,
        apiKey: endpoint.apiKey,
        // The adapter files Gemini's thought signatures under this name, and sends back only those under "google".
        name: "google",
        includeUsage: true,
        transformRequestBody: ({ max_tokens, ...body }) => ({ ...body, [chatLimitField(endpoint)]: max_tokens }),
      }).chatModel(endpoint.model);
    }
  }
}
