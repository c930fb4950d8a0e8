import { Problem } from "#shared/base/problem.js";
import { type Budget, budgetLeft, NO_USAGE, worstUsage } from "#shared/domain/budget.js";
import { nextMidnight } from "#shared/domain/calendar.js";
import {
  type Account,
  type Amount,
  type Claim,
  DAILY_ACCOUNT,
  isWithin,
  quotaAccount,
  sumOf,
} from "#shared/domain/ledger.js";
import type { PlanStep } from "#shared/domain/plan.js";
import { agentStepsLeft, editsByAgent, plannedSteps } from "#shared/domain/task/steps.js";
import type { Task } from "#shared/domain/task/task.js";
import type { AgentConfig, Config, ProviderConfig } from "./config.js";
import { agentFor, priceOf, providerFor } from "./lookup.js";
import type { Effort } from "./model-schema.js";

/** Who does an agent step, and with which model. */
export interface Route {
  agent: AgentConfig;
  provider: ProviderConfig;
  model: string;
  effort?: Effort | undefined;
}

/** Throws a Problem where the config has no such agent, or no provider. */
export function routeOf(
  config: Config,
  task: Pick<Task, "plan" | "type" | "origin" | "rejections">,
  { action }: PlanStep,
): Route {
  const { plan, type, origin, rejections = 0 } = task;
  const agent = agentFor(config, { agent: (action.type === "implement" && action.agent) || plan.agent?.name, type });
  if (origin.spare_window) return spareRoute(config, agent, origin);
  const choice = agent.stronger_models?.slice(0, rejections).at(-1) ?? agent;
  const provider = providerFor(config, choice);
  if (!provider) {
    throw new Problem("No provider is configured, so no agent can work on it.", "Add one under [[providers]].");
  }
  return { agent, provider, model: choice.model ?? provider.models[0], effort: choice.effort };
}

/** Checked at each use, so that no retry or change of the config leads spare work to a metered provider. */
function spareRoute(config: Config, agent: AgentConfig, { spare_route: chosen }: Task["origin"]): Route {
  const provider = config.providers.find(({ name }) => name === chosen?.provider);
  if (!chosen || provider?.billing !== "subscription") {
    const cause = `It runs on spare quota, and "${chosen?.provider}" is no longer a subscription provider.`;
    throw new Problem(cause, "Submit it with `nightkeep run` to pay for it.");
  }
  // Only the built-in agent speaks every API.
  const speaksIt = providerFor(config, agent)?.api === provider.api;
  const model = provider.models.includes(chosen.model) ? chosen.model : provider.models[0];
  return {
    agent: speaksIt ? agent : agentFor(config, { agent: "builtin" }),
    provider,
    model,
    effort: model === agent.model ? agent.effort : undefined,
  };
}

/** The planner's route has no agent. */
type ModelRoute = Pick<Route, "provider" | "model"> & Partial<Route>;

/** The models that may be asked on a route. Another agent may choose, but not a stronger model before its turn. */
export function modelsOf({ agent, provider, model }: ModelRoute): string[] {
  if (!agent?.preset && !agent?.command) return [model];
  const isSaved = (name: string) => agent.stronger_models?.some((choice) => choice.model === name);
  return [...new Set([model, ...provider.models.filter((name) => !isSaved(name))])];
}

/** What one attempt may use. Only a person's plan may go above the config's limits. */
export function attemptBudget({ limits }: Config, task: Pick<Task, "plan" | "source" | "revising">): Budget {
  const { plan, source } = task;
  const usual = editsByAgent(plannedSteps(task)) ? limits.implementation : limits.research;
  const cap = (name: keyof Budget) => {
    const wanted = plan.budget?.[name] ?? usual[name];
    return source === "person" ? wanted : Math.min(wanted, usual[name]);
  };
  return { tool_calls: cap("tool_calls"), input_tokens: cap("input_tokens"), output_tokens: cap("output_tokens") };
}

/** A subscription's floor is kept for its owner, so it binds only work on spare quota. */
export function accountOf(config: Config, provider: ProviderConfig, nowMs: number, isSpare = false): Account {
  if (provider.billing === "metered") {
    const limit = { tokens: config.limits.dailyTokens, usd: config.limits.dailyUsd };
    return { name: DAILY_ACCOUNT, limit, resetsAtMs: nextMidnight(nowMs, config.timezone) };
  }
  const aboveFloor = Math.floor(((provider.tokenLimit ?? 0) * (100 - provider.floorPercent)) / 100);
  const limit = { tokens: isSpare ? aboveFloor : Number.POSITIVE_INFINITY };
  return { name: quotaAccount(provider.name), limit, resetsAtMs: nowMs + (provider.resetWindowMs ?? 0) };
}

export function allAccounts(config: Config, nowMs: number): Account[] {
  return config.providers.map((provider) => accountOf(config, provider, nowMs));
}

/** The worst that `budget` can cost each account, if all of it went to that account's dearest model. */
export function claimsOf(
  config: Config,
  routes: ModelRoute[],
  budget: Budget,
  nowMs: number,
  isSpare = false,
): Claim[] {
  const claims = new Map<string, Claim>();
  for (const route of routes) {
    const account = accountOf(config, route.provider, nowMs, isSpare);
    const costs = modelsOf(route).map(
      (model) => worstUsage(budget.input_tokens, budget.output_tokens, priceOf(route.provider, model)).usd,
    );
    const usd = Math.max(...costs, claims.get(account.name)?.amount.usd ?? 0);
    claims.set(account.name, { account, amount: { tokens: budget.input_tokens + budget.output_tokens, usd } });
  }
  return [...claims.values()];
}

/** The routes of the agent steps that are still to run in this attempt. */
export function routesLeft(config: Config, task: Task): Route[] {
  return agentStepsLeft(task).map((step) => routeOf(config, task, step));
}

/** What must be reserved before the task's attempt starts or goes on. */
export function taskClaims(config: Config, task: Task, nowMs: number): Claim[] {
  const left = budgetLeft(attemptBudget(config, task), task.attempt?.used ?? NO_USAGE);
  return claimsOf(config, routesLeft(config, task), left, nowMs, task.origin.spare_window !== undefined);
}

/** The most that the task's remaining attempts can cost, each on its own models and at its caps. */
export function worstCostOf(config: Config, task: Task, nowMs: number): Amount {
  const fresh = { ...task, attempt: null, fix: null, steps: [] };
  // A fix command has an attempt of its own, which asks no model.
  const attempts = task.max_attempts - task.attempts + (task.attempt ? 1 : 0) - (task.fix?.command ? 1 : 0);
  const triesAgain = task.source === "observer" || editsByAgent(plannedSteps(task));
  const costs = Array.from({ length: triesAgain ? attempts : 1 }, (_, later) => {
    const claims = taskClaims(config, { ...fresh, rejections: (task.rejections ?? 0) + later }, nowMs);
    const most = (unit: keyof Amount) => Math.max(0, ...claims.map(({ amount }) => amount[unit]));
    return { tokens: most("tokens"), usd: most("usd") };
  });
  return sumOf(costs);
}

/** Refuses claims that even an untouched day could not cover. */
export function checkClaimsCanFit(claims: Claim[]): void {
  const claim = claims.find(({ account, amount }) => !isWithin(account, amount));
  if (!claim) return;
  const { account, amount } = claim;
  const tokenLimit = account.name === DAILY_ACCOUNT ? "limits.daily_tokens" : "the provider's token_limit";
  const [need, key, limit] =
    amount.tokens > account.limit.tokens
      ? [`${amount.tokens} tokens`, tokenLimit, account.limit.tokens]
      : [`$${amount.usd.toFixed(2)}`, "limits.daily_usd", account.limit.usd];
  throw new Problem(
    `One attempt may use ${need}, so it can never fit in ${key} (${limit}).`,
    "Raise that limit, or lower the attempt's input_tokens and output_tokens.",
  );
}
