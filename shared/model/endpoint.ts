import type { ModelApi, ProviderConfig } from "#shared/config/config.js";
import type { Effort, ProviderKind } from "#shared/config/model-schema.js";

/** Where and how to reach one model. It holds the real key, so it is never logged, stored or put in a sandbox. */
export interface Endpoint {
  provider: string;
  api: ModelApi;
  /** Unset where the address must tell: read it through `kindOf`. */
  kind?: ProviderKind | undefined;
  /** Up to and including the version, with no slash at the end. */
  baseUrl: string;
  apiKey?: string | undefined;
  /** The variable that should hold the key. Unset for a server that needs none. */
  apiKeyEnv?: string | undefined;
  model: string;
  effort?: Effort | undefined;
  /** How many tokens the model can hold, if the config says. */
  context?: number | undefined;
  /** How long the provider may stay silent before its request is given up. */
  stallTimeoutMs: number;
}

export function endpointFor(provider: ProviderConfig, model = provider.models[0], env = process.env): Endpoint {
  const { name, api, kind, baseUrl, apiKeyEnv, stallTimeoutMs, contexts = {} } = provider;
  const context = Object.hasOwn(contexts, model) ? contexts[model] : provider.context;
  const apiKey = (apiKeyEnv && env[apiKeyEnv]?.trim()) || undefined;
  return { provider: name, api, kind, baseUrl, apiKey, apiKeyEnv, model, context, stallTimeoutMs };
}

/** A timer that gives up on a provider that has gone silent. */
export function watchForStall(timeoutMs: number) {
  const stall = new AbortController();
  const timer = setTimeout(() => stall.abort(), timeoutMs);
  return { signal: stall.signal, heard: () => timer.refresh(), stop: () => clearTimeout(timer) };
}
