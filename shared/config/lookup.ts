import { Problem, quoted } from "#shared/base/problem.js";
import { suggest } from "#shared/base/suggest.js";
import { foldName } from "#shared/base/text.js";
import type { Price } from "#shared/domain/budget.js";
import type { AgentConfig, Config, ModelChoice, ProviderConfig, RepoConfig } from "./config.js";

/** Finds an entry by its name, in any letter case. */
export function named<T extends { name: string }>(entries: readonly T[], name: string): T | undefined {
  return (
    entries.find((entry) => entry.name === name) ?? entries.find((entry) => foldName(entry.name) === foldName(name))
  );
}

/** The name may be left out where there is one repo. Store the result's own `name`: letter case is forgiven. */
export function findRepo({ repos }: Pick<Config, "repos">, name?: string): RepoConfig {
  if (repos.length === 0) throw new Problem("The config has no repos.", "Add one under [[repos]], with its url.");
  const repo = name ? named(repos, name) : repos.length === 1 ? repos[0] : undefined;
  if (repo) return repo;
  const cause = name ? `Unknown repo ${quoted(name)}.` : "There are several repos, and none was named.";
  throw new Problem(cause, suggest(name ?? "", namesOf(repos)));
}

/** The agent that is named, else the one whose `types` has the task's type, else "builtin". */
export function agentFor({ agents }: Pick<Config, "agents">, wanted: { agent?: string; type?: string }): AgentConfig {
  const routed = agents.find((agent) => agent.types.includes(wanted.type?.toLowerCase() ?? ""));
  const name = wanted.agent ?? routed?.name ?? "builtin";
  const agent = named(agents, name);
  if (!agent) throw new Problem(`Unknown agent ${quoted(name)}.`, suggest(name, namesOf(agents)));
  return agent;
}

/** The provider of an agent, or of `config.planner`. Undefined where none is configured. */
export function providerFor({ providers }: Pick<Config, "providers">, user: ModelChoice): ProviderConfig | undefined {
  return user.provider === undefined ? providers[0] : named(providers, user.provider);
}

export function priceOf(provider: ProviderConfig, model: string): Price | undefined {
  return Object.hasOwn(provider.prices, model) ? provider.prices[model] : provider.price;
}

/** 0 for a kind that has none. */
export function cooldownMsFor({ cooldownsMs }: Config["filter"], kind: string): number {
  return (Object.hasOwn(cooldownsMs, kind) ? cooldownsMs[kind] : undefined) ?? 0;
}

/** The names of all variables whose values must never be shown, stored or sent to a model. */
export function secretVariables(config: Config): string[] {
  const names = [
    ...config.providers.map((provider) => provider.apiKeyEnv),
    ...config.repos.map((repo) => repo.forge?.tokenEnv),
    ...config.channels.flatMap((channel) => [channel.urlEnv, channel.tokenEnv]),
    ...config.sandbox.passEnv,
    config.http.tokenEnv,
    "NATS_TOKEN",
    "NATS_PASSWORD",
  ];
  return [...new Set(names.filter((name) => name !== undefined))];
}

export function namesOf(entries: readonly { name: string }[]): string[] {
  return entries.map((entry) => entry.name);
}
