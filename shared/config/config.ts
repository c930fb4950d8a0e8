import type { Budget, Price } from "#shared/domain/budget.js";
import type { DailyWindow } from "#shared/domain/calendar.js";
import type { ForgeConfig } from "#shared/forge/forge.js";

/**
 * The config with every default resolved. It is plain data, so it crosses threads, and it holds the names of
 * variables, never their secret values. Paths are absolute. Signal kinds and task types are in lower case.
 */
export interface Config {
  /** "" for the config that stands in where there is no file. */
  path: string;
  /** Equal for copies with the same settings, whatever their comments, layout or folder. */
  hash: string;
  mode: "work" | "observe";
  /** An IANA zone. */
  timezone: string;
  skills: string[];
  repos: RepoConfig[];
  providers: ProviderConfig[];
  /** Always includes "builtin". */
  agents: AgentConfig[];
  signals: { workHours?: DailyWindow; sessionCompletedMs: number; sessionIdleMs: number; patrolMs: number };
  filter: {
    quietHours?: DailyWindow & { allow: string[] };
    maxHourly: number;
    /** By kind. Kinds come from outside, so read it through `cooldownMsFor`. */
    cooldownsMs: Record<string, number>;
  };
  planner: { observer: boolean } & ModelChoice;
  limits: Limits;
  sandbox: SandboxConfig;
  spare: { window?: DailyWindow };
  search: { url?: string };
  nats: { replicas: number };
  channels: ChannelConfig[];
  http: { host: string; port: number; publicUrl?: string; tokenEnv: string };
}

export interface RepoConfig {
  /** Any one line of text, as are all names here: encode it before it goes into a path or a subject. */
  name: string;
  /** A remote's URL or an absolute path. It never starts with a dash. */
  url: string;
  branch?: string;
  pollMs: number;
  setup?: string;
  /** `compile` and `test` come first, where they are set. */
  checks: Record<string, CheckConfig>;
  testOne?: string;
  capture?: string;
  protect: string[];
  judge: string[];
  /** Folders from the repo's root. */
  cache: string[];
  env: Record<string, string>;
  timeoutMs: number;
  forge?: ForgeConfig;
}

export interface CheckConfig {
  run: string;
  fix?: string;
}

/** The compiler then asks for a new one's entries in `API_CLIENTS` and in the gateway's `DIALECTS`. */
export const MODEL_APIS = ["openai-chat", "openai-responses", "anthropic"] as const;
export type ModelApi = (typeof MODEL_APIS)[number];

export interface ProviderConfig {
  name: string;
  api: ModelApi;
  /** Routes such as /messages go straight after it: for "anthropic" it always ends in /v1. */
  baseUrl: string;
  apiKeyEnv?: string;
  models: [string, ...string[]];
  /** How long a reply may stay silent before the request counts as failed. */
  stallTimeoutMs: number;
  billing: "metered" | "subscription";
  /** Set for every subscription, as is `resetWindowMs`. */
  tokenLimit?: number;
  resetWindowMs?: number;
  floorPercent: number;
  price?: Price;
  prices: Record<string, Price>;
}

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

/** With neither `preset` nor `command`, it is the built-in agent. */
export interface AgentConfig extends ModelChoice {
  name: string;
  preset?: AgentPreset;
  command?: [string, ...string[]];
  types: string[];
}

export interface Limits {
  maxConcurrentAgents: number;
  maxConcurrentChecks: number;
  maxAttempts: number;
  maxOpenOffers: number;
  dailyTokens: number;
  dailyUsd?: number;
  stepTimeoutMs: number;
  approvalTimeoutMs: number;
  implementation: Budget;
  research: Budget;
}

export interface SandboxConfig {
  allow: string[];
  forbid: string[];
  mounts: string[];
  memoryBytes: number;
  passEnv: string[];
}

/** Exactly one of `url` and `urlEnv` is set. */
export interface ChannelConfig {
  name: string;
  kind: "ntfy" | "slack" | "webhook";
  url?: string;
  urlEnv?: string;
  /** Names a bearer token, for ntfy or a webhook. */
  tokenEnv?: string;
}
