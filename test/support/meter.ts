import { parseConfig } from "#shared/config/load.js";
import { endpointFor } from "#shared/model/endpoint.js";

export const REAL_KEY = "sk-real-key-0123456789";

export function endpointAt(baseUrl, api, more = {}) {
  const toml = `[[providers]]\nname = "main"\napi = "${api}"\nbase_url = "${baseUrl}"\napi_key_env = "KEY"\nmodels = ["scripted"]`;
  const [provider] = parseConfig(toml, "nightkeep.toml").providers;
  return { ...endpointFor(provider, undefined, { KEY: REAL_KEY }), ...more };
}

/** An agent's host that keeps all it is told, and throws if requests overlap. */
export function recordingHost(limits = {}) {
  const budget = { tool_calls: 15, input_tokens: 400_000, output_tokens: 20_000, ...limits };
  const used = { tool_calls: 0, input_tokens: 0, output_tokens: 0 };
  const left = (cap) => Math.max(0, budget[cap] - used[cap]);
  const host = {
    used,
    opened: [],
    charged: [],
    events: [],
    checkpoints: [],
    remaining: async () => Object.fromEntries(Object.keys(budget).map((cap) => [cap, left(cap)])),
    async openRequest(request) {
      if (host.opened.length > host.charged.length) throw new Error("A request is already open");
      if (request.inputTokens > left("input_tokens")) return { granted: false, cap: "input_tokens" };
      if (left("output_tokens") === 0) return { granted: false, cap: "output_tokens" };
      host.opened.push(request);
      return { granted: true, maxOutputTokens: Math.min(request.maxOutputTokens, left("output_tokens")) };
    },
    async closeRequest(tokens) {
      if (host.opened.length === host.charged.length) throw new Error("No request is open");
      host.charged.push(tokens);
      used.input_tokens += tokens.input + tokens.cachedInput + tokens.cacheWrite;
      used.output_tokens += tokens.output;
    },
    takeToolCall: async () => left("tool_calls") > 0 && ++used.tool_calls > 0,
    record: async (event) => void host.events.push(event),
    checkpoint: async (state, filesMayHaveChanged) => void host.checkpoints.push({ state, filesMayHaveChanged }),
    search: async (where, query) => `found ${query} in ${where}`,
    contexts: [],
    noteContext: async (kind, tokens) => void host.contexts.push([kind, tokens]),
    eventsOf: (type) => host.events.filter((event) => event.type === type),
  };
  return host;
}
