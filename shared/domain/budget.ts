import { z } from "zod";

const count = z.number().int().nonnegative();

/** What one attempt may use. */
export const budgetSchema = z.object({ tool_calls: count, input_tokens: count, output_tokens: count });
export type Budget = z.infer<typeof budgetSchema>;
export type Cap = keyof Budget;

export const usageSchema = budgetSchema.extend({ usd: z.number().nonnegative() });
export type Usage = z.infer<typeof usageSchema>;
export const NO_USAGE: Usage = { tool_calls: 0, input_tokens: 0, output_tokens: 0, usd: 0 };

/** One request's tokens. The three kinds of input do not overlap: `input` is the part that no cache touched. */
export interface TokenCount {
  input: number;
  cachedInput: number;
  cacheWrite: number;
  output: number;
}
export const NO_TOKENS: TokenCount = { input: 0, cachedInput: 0, cacheWrite: 0, output: 0 };

/** USD per million tokens. */
export interface Price {
  input: number;
  output: number;
  cachedInput?: number | undefined;
  cacheWrite?: number | undefined;
}

export type RequestGrant = { granted: true; maxOutputTokens: number } | { granted: false; cap: Cap };

/**
 * How anything that calls a model pays for it, one request at a time. A request is charged at its worst when it
 * opens and corrected when it closes, so a crash in between can only overcharge.
 */
export interface Meter {
  remaining(): Promise<Budget>;
  /** `inputTokens` is an upper bound. The grant's output limit is the smaller of the one asked for and what remains. */
  openRequest(request: { model: string; inputTokens: number; maxOutputTokens: number }): Promise<RequestGrant>;
  /** `NO_TOKENS` for a request that the provider refused. */
  closeRequest(tokens: TokenCount): Promise<void>;
  /** Counts a call before it runs. False means that it must not run. */
  takeToolCall(): Promise<boolean>;
}

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    tool_calls: a.tool_calls + b.tool_calls,
    input_tokens: a.input_tokens + b.input_tokens,
    output_tokens: a.output_tokens + b.output_tokens,
    usd: roundUsd(a.usd + b.usd),
  };
}

export function budgetLeft(budget: Budget, used: Budget): Budget {
  return {
    tool_calls: Math.max(0, budget.tool_calls - used.tool_calls),
    input_tokens: Math.max(0, budget.input_tokens - used.input_tokens),
    output_tokens: Math.max(0, budget.output_tokens - used.output_tokens),
  };
}

/** Cached tokens cost as much as others unless the price says otherwise. */
export function usageOf({ input, cachedInput, cacheWrite, output }: TokenCount, price: Price | undefined): Usage {
  const perMillion = price
    ? input * price.input +
      cachedInput * (price.cachedInput ?? price.input) +
      cacheWrite * (price.cacheWrite ?? price.input) +
      output * price.output
    : 0;
  const usd = roundUsd(perMillion / 1e6);
  return { tool_calls: 0, input_tokens: input + cachedInput + cacheWrite, output_tokens: output, usd };
}

/** The most that so many tokens can cost, however the provider's cache treats them. */
export function worstUsage(input: number, output: number, price: Price | undefined): Usage {
  const dearest = price && { ...price, input: Math.max(price.input, price.cacheWrite ?? 0, price.cachedInput ?? 0) };
  return usageOf({ ...NO_TOKENS, input, output }, dearest);
}

/** Keeps sums of money free of floating-point dust. */
export function roundUsd(usd: number): number {
  return Math.round(usd * 1e9) / 1e9;
}
