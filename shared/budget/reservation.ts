import type { Clock } from "#shared/base/clock.js";
import { Wakeup } from "#shared/base/wakeup.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config, ProviderConfig } from "#shared/config/config.js";
import { priceOf } from "#shared/config/lookup.js";
import { accountOf, allAccounts } from "#shared/config/spending.js";
import {
  addUsage,
  type Budget,
  budgetLeft,
  type Meter,
  NO_USAGE,
  type TokenCount,
  type Usage,
  usageOf,
  worstUsage,
} from "#shared/domain/budget.js";
import { localDay } from "#shared/domain/calendar.js";
import { type Claim, charge, reserve, settle, withHistory } from "#shared/domain/ledger.js";
import type { Metrics } from "#shared/domain/metrics.js";
import { changeLedger } from "./ledger.js";

interface Spender {
  bus: Bus;
  config: Config;
  clock: Clock;
  metrics: Metrics;
}

export interface ReservationRequest {
  /** Unique to this spender. */
  id: string;
  /** The lease that the spender holds. The reconciler settles the reservation when that is gone. */
  lease: string;
  budget: Budget;
  /** What `budget` can cost at worst: see `claimsOf`. */
  claims: Claim[];
  /** Stores each change before it takes effect. If it throws, the request or tool call does not happen. */
  onSpend?(used: Usage, inFlight: Usage): Promise<unknown>;
}

interface OpenRequest {
  provider: ProviderConfig;
  model: string;
  worst: Usage;
}

/** Reserves the whole budget from the ledger. Undefined where it does not fit now. */
export async function reserveBudget(spender: Spender, request: ReservationRequest): Promise<Reservation | undefined> {
  const { id, lease, claims } = request;
  if (claims.length > 0) {
    const ledger = await changeLedger(spender.bus, (before) => reserve(before, id, lease, claims, spender.clock.now()));
    if (!ledger.reservations[id]) return undefined;
  }
  return new Reservation(spender, request);
}

/** A reserved budget, which any number of meters spend together. */
export class Reservation {
  #used = NO_USAGE;
  readonly #open = new Set<OpenRequest>();
  readonly #closed = new Wakeup();

  constructor(
    private readonly spender: Spender,
    private readonly request: ReservationRequest,
  ) {}

  get remaining(): Budget {
    return budgetLeft(this.request.budget, this.#used);
  }

  meter(provider: ProviderConfig): Meter {
    let mine: OpenRequest | undefined;
    return {
      remaining: async () => this.remaining,
      takeToolCall: () => this.#takeToolCall(),
      openRequest: async ({ model, inputTokens, maxOutputTokens }) => {
        const free = () => budgetLeft(this.remaining, this.#inFlight());
        const isTight = () => free().input_tokens < inputTokens || free().output_tokens < maxOutputTokens;
        // Another step's request holds its worst case, and most of that is about to come back.
        while (isTight() && [...this.#open].some((other) => other !== mine)) await this.#closed.wait(1000);
        if (free().input_tokens < inputTokens) return { granted: false, cap: "input_tokens" };
        const granted = Math.min(maxOutputTokens, free().output_tokens);
        if (granted === 0) return { granted: false, cap: "output_tokens" };
        const opened = { provider, model, worst: worstUsage(inputTokens, granted, priceOf(provider, model)) };
        this.#open.add(opened);
        try {
          await this.#record(provider, NO_USAGE, 0);
        } catch (error) {
          this.#open.delete(opened);
          throw error;
        }
        mine = opened;
        return { granted: true, maxOutputTokens: granted };
      },
      closeRequest: async (tokens) => {
        const closing = mine;
        mine = undefined;
        if (closing) await this.#close(closing, tokens);
      },
    };
  }

  /** Gives back what was not used. A request that is still open counts in full. */
  async settle(): Promise<void> {
    const { bus, config, clock } = this.spender;
    if (this.request.claims.length === 0) return;
    await changeLedger(bus, (ledger) => settle(ledger, this.request.id, allAccounts(config, clock.now()), clock.now()));
  }

  async #takeToolCall(): Promise<boolean> {
    if (this.remaining.tool_calls === 0) return false;
    const call = { ...NO_USAGE, tool_calls: 1 };
    this.#used = addUsage(this.#used, call);
    await this.request.onSpend?.(call, this.#inFlight());
    return true;
  }

  async #close(request: OpenRequest, tokens: TokenCount): Promise<void> {
    const { provider, model } = request;
    const used = usageOf(tokens, priceOf(provider, model));
    this.#used = addUsage(this.#used, used);
    this.#open.delete(request);
    this.#closed.wake();
    const { metrics } = this.spender;
    metrics.add("nightkeep_tokens_total", { provider: provider.name, direction: "input" }, used.input_tokens);
    metrics.add("nightkeep_tokens_total", { provider: provider.name, direction: "output" }, used.output_tokens);
    metrics.add("nightkeep_usd_total", { provider: provider.name }, used.usd);
    // A cache read counts a tenth.
    await this.#record(
      provider,
      used,
      tokens.input + tokens.cacheWrite + tokens.output + Math.ceil(tokens.cachedInput / 10),
    );
  }

  async #record(provider: ProviderConfig, used: Usage, tokens: number): Promise<void> {
    const { bus, config, clock } = this.spender;
    const { id, onSpend } = this.request;
    const nowMs = clock.now();
    const account = accountOf(config, provider, nowMs);
    const inLedger = changeLedger(bus, (ledger) => {
      const open = this.#inFlight((other) => accountOf(config, other, nowMs).name === account.name);
      const inFlight = { tokens: open.input_tokens + open.output_tokens, usd: open.usd };
      const charged = charge(ledger, id, { account, spent: { tokens, usd: used.usd }, inFlight }, nowMs);
      return withHistory(charged, localDay(nowMs, config.timezone), provider.name, used);
    });
    const written = await Promise.allSettled([inLedger, onSpend?.(used, this.#inFlight())]);
    for (const each of written) if (each.status === "rejected") throw each.reason;
  }

  #inFlight(counts: (provider: ProviderConfig) => boolean = () => true): Usage {
    const requests = [...this.#open].filter(({ provider }) => counts(provider));
    return requests.reduce((sum, { worst }) => addUsage(sum, worst), NO_USAGE);
  }
}
