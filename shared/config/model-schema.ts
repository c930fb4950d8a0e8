import { z } from "zod";
import { messageOf } from "#shared/base/problem.js";
import { toArgv } from "#shared/domain/command.js";
import * as field from "./fields.js";

/** The compiler then asks for a new one's entries in `API_CLIENTS` and in the gateway's `DIALECTS`. */
export const MODEL_APIS = ["openai-chat", "openai-responses", "anthropic"] as const;
export type ModelApi = (typeof MODEL_APIS)[number];

/** The compiler then asks for a new one's row in `PROVIDERS`. */
export const PROVIDER_KINDS = [
  "openai",
  "anthropic",
  "gemini",
  "openrouter",
  "groq",
  "cerebras",
  "mistral",
  "deepseek",
  "ollama",
  "llama.cpp",
  "other",
] as const;
export type ProviderKind = (typeof PROVIDER_KINDS)[number];

const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type Effort = (typeof EFFORTS)[number];
export const effort = field.choice(EFFORTS).optional().describe("How hard a reasoning model thinks");

export interface ModelChoice {
  /** Unset only where no provider is configured. */
  provider?: string;
  /** Unset: the provider's first. It need not be among the provider's `models`. */
  model?: string;
}

export const PRESET_NAMES = ["codex", "claude", "opencode"] as const;
export type AgentPreset = (typeof PRESET_NAMES)[number];

/** Each agent CLI's npm package, and the APIs that it speaks, the best first. The executor's `LAUNCHERS` start them. */
export const PRESETS: Record<AgentPreset, { npmPackage: string; apis: ModelApi[] }> = {
  // Codex speaks only Responses, but many servers for chat completions offer that too. `doctor` points this out.
  codex: { npmPackage: "@openai/codex", apis: ["openai-responses", "openai-chat"] },
  claude: { npmPackage: "@anthropic-ai/claude-code", apis: ["anthropic"] },
  opencode: { npmPackage: "opencode-ai", apis: ["openai-chat"] },
};

const dollars = field.amount("$");

const contextTokens = field.count(2000);

const price = z
  .strictObject({
    input: dollars.describe("USD per million input tokens"),
    output: dollars.describe("USD per million output tokens"),
    cached_input: dollars.optional().describe("The same, read from the cache"),
    cache_write: dollars.optional().describe("The same, written to the cache"),
  })
  .transform(({ cached_input, cache_write, ...rest }) => ({
    ...rest,
    cachedInput: cached_input,
    cacheWrite: cache_write,
  }));

/** Docs give these addresses in several forms: with the route, and for Anthropic with or without the version. */
function apiRoot(api: ModelApi, url: string): string {
  const root = url.replace(/\/(chat\/completions|responses|messages)$/, "");
  return api === "anthropic" && !root.endsWith("/v1") ? `${root}/v1` : root;
}

export const providerSchema = z
  .strictObject({
    name: field.name.prefault("main").describe("What agents call it"),
    api: field.choice(MODEL_APIS).describe("The API that it speaks"),
    base_url: field.baseUrl.describe("Its address, which usually ends in /v1"),
    kind: field.choice(PROVIDER_KINDS).optional().describe("Whose server it is, where its address does not show that"),
    api_key_env: field.variableName.optional().describe("The variable that holds the key"),
    models: field.listOf(field.text).describe("Its models; the first is the default"),
    context: contextTokens.optional().describe("How many tokens its models can hold"),
    contexts: z.record(z.string(), contextTokens).optional().describe("The same, by model"),
    stall_timeout: field.durationMs().prefault("3m").describe("How long a reply may stay silent"),
    billing: field.choice(["metered", "subscription"]).prefault("metered").describe("How it is paid for"),
    token_limit: field.count(1).optional().describe("A subscription's quota"),
    reset_window: field.durationMs({ maxDays: 366 }).optional().describe("How often the quota renews"),
    floor_percent: field.amount("%", 100).optional().describe("The part that spare work leaves; 5 if unset"),
    price: field.optionalTable(price).describe("What its models cost"),
    prices: z.record(z.string(), price).prefault({}).describe("The same, by model"),
  })
  .transform((table, context) => {
    const [model, ...otherModels] = table.models;
    if (model === undefined) return field.refuse(context, "is empty. Name at least one model.", "models");
    const examples = { token_limit: '"5M"', reset_window: '"5h"', floor_percent: undefined };
    for (const key of ["token_limit", "reset_window", "floor_percent"] as const) {
      if (table.billing === "metered" && table[key] !== undefined) {
        field.refuse(context, 'applies only to a subscription. Add billing = "subscription", or remove it.', key);
      } else if (table.billing === "subscription" && table[key] === undefined && examples[key]) {
        field.refuse(context, `is missing, and a subscription needs it. Add ${key} = ${examples[key]}, say.`, key);
      }
    }
    return {
      name: table.name,
      api: table.api,
      /** Routes such as /messages go straight after it. */
      baseUrl: apiRoot(table.api, table.base_url),
      kind: table.kind,
      apiKeyEnv: table.api_key_env,
      models: [model, ...otherModels] as [string, ...string[]],
      context: table.context,
      contexts: table.contexts,
      stallTimeoutMs: table.stall_timeout,
      billing: table.billing,
      /** Set for every subscription, as is `resetWindowMs`. */
      tokenLimit: table.token_limit,
      resetWindowMs: table.reset_window,
      floorPercent: table.floor_percent ?? 5,
      price: table.price,
      prices: table.prices,
    };
  });

export type ProviderConfig = z.output<typeof providerSchema>;

const WRITE_A_LIST = 'Write a list, such as ["my-agent", "{prompt}"].';

const argv = z.preprocess(
  (value, context) => {
    if (Array.isArray(value) && value.length === 0) return field.refuse(context, `is empty. ${WRITE_A_LIST}`);
    try {
      return typeof value === "string" ? toArgv(value) : value;
    } catch (error) {
      const [cause] = messageOf(error).split(". ");
      return field.refuse(context, `${cause}. ${WRITE_A_LIST}`);
    }
  },
  z.tuple([field.text], z.string()).meta({ type: ["array", "string"] }),
);

const strongerModel = z.preprocess(
  (value) => (typeof value === "string" ? { model: value } : value),
  z
    .strictObject({
      model: field.text.describe("The model"),
      provider: field.text.optional().describe("Its provider; by default one that lists it, else the agent's"),
      effort,
    })
    .meta({ type: ["object", "string"] }),
);

const agentTable = z.strictObject({
  preset: field.choice(PRESET_NAMES).optional().describe("A known agent CLI"),
  command: argv.optional().describe("Any other agent: a program and its arguments"),
  provider: field.text.optional().describe("The provider that it uses"),
  model: field.text.optional().describe("The model that it uses"),
  effort,
  stronger_models: field.listOf(strongerModel, 100).optional().describe("The models for its second and later attempts"),
  types: field.listOf(field.taskType).prefault([]).describe("Task types routed to it"),
});

/** With neither `preset` nor `command`, it is the built-in agent. */
export type AgentConfig = z.output<typeof agentTable> & { name: string };

const agentName = field.name.transform((name) => (name.toLowerCase() === "builtin" ? "builtin" : name));

export const agentsSchema = field.tableOf(agentName, agentTable).transform((tables, context): AgentConfig[] =>
  Object.entries<z.output<typeof agentTable>>({ builtin: { types: [] }, ...tables }).map(([name, table]) => {
    if (table.preset && table.command) field.refuse(context, "has both preset and command. Keep one.", name);
    if (name === "builtin" && (table.preset || table.command)) {
      field.refuse(context, "takes no preset or command. Give that agent a name of its own.", name);
    }
    const preset =
      table.preset ?? (table.command ? undefined : PRESET_NAMES.find((each) => each === name.toLowerCase()));
    return { ...table, name, preset };
  }),
);
