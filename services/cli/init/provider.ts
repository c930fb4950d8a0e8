import type { ModelApi } from "#shared/config/config.js";

export interface FoundProvider {
  name: string;
  api: ModelApi;
  baseUrl: string;
  keyVariable: string;
  model: string;
}

const USUAL: [name: string, api: ModelApi, baseUrl: string, model: string][] = [
  ["anthropic", "anthropic", "https://api.anthropic.com", "claude-sonnet-5-5"],
  ["openai", "openai-responses", "https://api.openai.com/v1", "gpt-5.5"],
  ["openrouter", "openai-chat", "https://openrouter.ai/api/v1", "openai/gpt-5.5"],
  ["gemini", "openai-chat", "https://generativelanguage.googleapis.com/v1beta/openai", "gemini-flash-latest"],
  ["mistral", "openai-chat", "https://api.mistral.ai/v1", "mistral-large-latest"],
];

/** The first usual provider whose NAME_API_KEY is set. NAME_BASE_URL and NAME_MODEL replace the defaults. */
export function detectProvider(env: NodeJS.ProcessEnv): FoundProvider | undefined {
  for (const [name, api, usualUrl, model] of USUAL) {
    const prefix = name.toUpperCase();
    const keyVariable = `${prefix}_API_KEY`;
    if (!env[keyVariable]?.trim()) continue;
    const baseUrl = env[`${prefix}_BASE_URL`]?.trim() || usualUrl;
    // Servers that imitate OpenAI all have chat completions, and only some have Responses.
    const isImitation = api === "openai-responses" && !baseUrl.startsWith(usualUrl);
    return {
      name,
      api: isImitation ? "openai-chat" : api,
      baseUrl,
      keyVariable,
      model: env[`${prefix}_MODEL`]?.trim() || model,
    };
  }
  return undefined;
}
