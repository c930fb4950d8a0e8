import { readLedger } from "#shared/budget/ledger.js";
import type { ProviderConfig } from "#shared/config/config.js";
import { accountOf } from "#shared/config/spending.js";
import type { Budget } from "#shared/domain/budget.js";
import { reservedFrom, spentFrom } from "#shared/domain/ledger.js";
import type { SpareState, Standing } from "#shared/domain/spare.js";
import { isoTime } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { providerBlock } from "#shared/store/providers.js";

export interface Subscription {
  provider: ProviderConfig;
  standing: Standing;
  /** The tokens above its floor that are neither spent nor reserved. */
  room: number;
}

function tokensOf(budget: Budget): number {
  return budget.input_tokens + budget.output_tokens;
}

/** The subscriptions as they stand now, in the config's order. */
export async function readSubscriptions(
  { bus, config }: ActorContext,
  { avoid_until }: SpareState,
  nowMs: number,
): Promise<Subscription[]> {
  const ledger = await readLedger(bus);
  const leastAttempt = Math.min(tokensOf(config.limits.research), tokensOf(config.limits.implementation));

  async function read(provider: ProviderConfig): Promise<Subscription> {
    const { name, tokenLimit: token_limit = 0 } = provider;
    const account = accountOf(config, provider, nowMs, true);
    const tokens_used = spentFrom(ledger, account.name, nowMs).tokens;
    const aboveFloor = account.limit.tokens - tokens_used;
    const room = aboveFloor - reservedFrom(ledger, account.name).tokens;
    const figures = { token_limit, floor_tokens: token_limit - account.limit.tokens, tokens_used };
    const stands = (state: Standing["state"], untilMs?: number) => {
      return { provider, room, standing: { name, state, ...figures, until: untilMs ? isoTime(untilMs) : null } };
    };

    const block = await providerBlock(bus, name, nowMs);
    if (block?.until_ms === null) return stands("paused");
    const coolsUntilMs = Math.max(block?.until_ms ?? 0, Date.parse(avoid_until[name] ?? "") || 0);
    if (coolsUntilMs > nowMs) return stands("cooling", coolsUntilMs);
    const resetsAtMs = tokens_used > 0 ? ledger.accounts[account.name]?.resets_at_ms : undefined;
    return stands(aboveFloor < leastAttempt ? "at_floor" : "available", resetsAtMs);
  }
  return Promise.all(config.providers.filter(({ billing }) => billing === "subscription").map(read));
}

/** The first subscription with room for all of `budget`, and the model whose turn it is. */
export function chooseRoute(subscriptions: Subscription[], budget: Budget, { turns }: SpareState) {
  const isFit = ({ standing, room }: Subscription) =>
    standing.state !== "paused" && standing.state !== "cooling" && room >= tokensOf(budget);
  const provider = subscriptions.find(isFit)?.provider;
  if (!provider) return undefined;
  const { name, models } = provider;
  return { provider: name, model: models[(turns[name] ?? 0) % models.length] ?? models[0] };
}

export function withTurnTaken(state: SpareState, provider: string): SpareState {
  return { ...state, turns: { ...state.turns, [provider]: (state.turns[provider] ?? 0) + 1 } };
}
