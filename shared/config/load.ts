import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { commandTo } from "#shared/base/advice.js";
import { type Fault, Problem, problemFrom, quoted } from "#shared/base/problem.js";
import { suggest } from "#shared/base/suggest.js";
import { foldName } from "#shared/base/text.js";
import {
  type AgentConfig,
  type AgentPreset,
  type Config,
  configSchema,
  type ModelChoice,
  type ProviderConfig,
  type Settings,
} from "./config.js";
import { readDocument } from "./document.js";
import { resolvePath } from "./fields.js";
import { named, priceOf } from "./lookup.js";
import { PRESETS } from "./model-schema.js";
import { isTable, parseToml, type Table } from "./toml.js";
import { validate } from "./validate.js";

/** The absolute path of the config, whether or not it exists: the flag, else NIGHTKEEP_CONFIG, else ./nightkeep.toml. */
export function configPath(flag?: string): string {
  return resolvePath(".", flag || process.env.NIGHTKEEP_CONFIG || "nightkeep.toml");
}

export function loadConfig(flag?: string): Config {
  const path = configPath(flag);
  return parseConfig(readConfigText(path), path);
}

export function readConfigText(path: string): string {
  if (!existsSync(path)) {
    throw new Problem(
      `There is no config at ${path}.`,
      `Write one with ${commandTo("init")}, or name it with --config.`,
    );
  }
  return readDocument(path);
}

/** Relative paths in `text` go from the folder of `path`, which need not exist. */
export function parseConfig(text: string, path: string): Config {
  const file = resolvePath(".", path);
  const document = parseToml(text, file);
  const settings = withProviders(validate(configSchema(dirname(file)), document, file));
  const faults = referenceFaults(settings);
  if (faults.length > 0) throw problemFrom(file, faults);
  return { ...settings, path: file, hash: hashOf({ ...document, timezone: settings.timezone }) };
}

/** Every default, and no repos. */
export function emptyConfig(): Config {
  return { ...parseConfig("", "nightkeep.toml"), path: "" };
}

/** The document is hashed, not the settings: those hold absolute paths, which may differ from host to host. */
function hashOf(document: Table): string {
  const sorted = (_key: string, value: unknown) =>
    isTable(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return createHash("sha256").update(JSON.stringify(document, sorted)).digest("hex").slice(0, 16);
}

// What one table of the config says about another.

type ModelUser = ModelChoice & { preset?: AgentPreset };

/** Gives the planner and each agent a provider: the one named, else one that lists its model, else the first that fits. */
function withProviders(settings: Settings): Settings {
  function assign<T extends ModelUser>(user: T): T {
    if (user.provider) return { ...user, provider: named(settings.providers, user.provider)?.name ?? user.provider };
    const fitting = user.preset
      ? PRESETS[user.preset].apis.flatMap((api) => settings.providers.filter((provider) => provider.api === api))
      : settings.providers;
    const listing = fitting.find((provider) => provider.models.includes(user.model ?? ""));
    return { ...user, provider: (listing ?? fitting[0] ?? settings.providers[0])?.name };
  }
  function withStronger(agent: AgentConfig): AgentConfig {
    const lists = (model: string) => (provider?: ProviderConfig) => provider?.models.includes(model);
    const stronger_models = agent.stronger_models?.map((choice) => {
      const listing = [named(settings.providers, agent.provider ?? ""), ...settings.providers].find(
        lists(choice.model),
      );
      return assign({ ...choice, provider: choice.provider ?? listing?.name ?? agent.provider });
    });
    return stronger_models ? { ...agent, stronger_models } : agent;
  }
  return { ...settings, agents: settings.agents.map(assign).map(withStronger), planner: assign(settings.planner) };
}

function referenceFaults(settings: Settings): Fault[] {
  return [
    ...(["repos", "providers", "channels"] as const).flatMap((key) => repeatedNames(key, settings[key])),
    ...settings.agents.flatMap((agent) => providerFaults(settings, agent, ["agents", agent.name, "provider"])),
    ...settings.agents.flatMap(({ name, preset, stronger_models = [] }) =>
      stronger_models.flatMap((choice) =>
        providerFaults(settings, { ...choice, preset }, ["agents", name, "stronger_models"]),
      ),
    ),
    ...providerFaults(settings, settings.planner, ["planner", "provider"]),
    ...routingFaults(settings),
    ...priceFaults(settings),
  ];
}

function repeatedNames(key: string, entries: { name: string }[]): Fault[] {
  const names = entries.map((entry) => foldName(entry.name));
  return entries.flatMap(({ name }, index) => {
    const first = names.indexOf(foldName(name));
    const message = `"${name}" is already the name of ${key}[${first}]. Give each its own name = "…".`;
    return first < index ? [{ path: [key, index, "name"], message }] : [];
  });
}

function providerFaults({ providers }: Settings, user: ModelUser, path: string[]): Fault[] {
  if (user.provider === undefined) return [];
  const provider = named(providers, user.provider);
  if (!provider) {
    const names = providers.map((each) => each.name);
    const fix = names.length > 0 ? suggest(user.provider, names) : "Add it under [[providers]].";
    return [{ path, message: `no provider is named ${quoted(user.provider)}. ${fix}` }];
  }
  if (!user.preset || PRESETS[user.preset].apis.includes(provider.api)) return [];
  const cause = `the ${user.preset} preset cannot speak "${provider.api}", the api of provider "${provider.name}".`;
  return [{ path, message: `${cause} Give it a provider with api = "${PRESETS[user.preset].apis[0]}".` }];
}

function routingFaults({ agents }: Settings): Fault[] {
  const firstFor = new Map(agents.toReversed().flatMap((agent) => agent.types.map((type) => [type, agent])));
  return agents.flatMap((agent) =>
    agent.types.flatMap((type) => {
      const first = firstFor.get(type);
      const message = `${quoted(type)} already goes to agent "${first?.name}". List each type under one agent.`;
      return first === agent ? [] : [{ path: ["agents", agent.name, "types"], message }];
    }),
  );
}

/** Every model that the config may ask this provider for. */
export function modelsInUse({ agents, planner }: Settings, provider: ProviderConfig): string[] {
  const users = [...agents, ...agents.flatMap(({ stronger_models = [] }) => stronger_models), planner];
  const chosen = users.flatMap((user) => (user.provider === provider.name && user.model) || []);
  return [...new Set([...provider.models, ...chosen])];
}

/** A limit in dollars that some model's use would not count toward is no limit. */
function priceFaults(settings: Settings): Fault[] {
  if (settings.limits.dailyUsd === undefined) return [];
  return settings.providers.flatMap((provider) => {
    const unpriced = modelsInUse(settings, provider).find((model) => !priceOf(provider, model));
    if (provider.billing !== "metered" || unpriced === undefined) return [];
    const cause = `needs prices, and provider "${provider.name}" has none for ${quoted(unpriced)}.`;
    const fix = "Give it price = { input = 3.0, output = 15.0 }, in USD per million tokens (0 for a free model).";
    return [{ path: ["limits", "daily_usd"], message: `${cause} ${fix}` }];
  });
}
