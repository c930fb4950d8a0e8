import { type Meter, NO_TOKENS, type RequestGrant, type TokenCount } from "#shared/domain/budget.js";

/** Providers add a few hundred tokens of their own that explain tools to the model. */
export const HIDDEN_PROMPT_TOKENS = 800;

/** The Responses API refuses a lower limit, and no reply is of use within it. */
const MIN_OUTPUT_TOKENS = 16;

/** English takes about four bytes a token and code a little over three, so an estimate leans high. */
const BYTES_PER_TOKEN = 3;

/** No token is shorter than a byte, and JSON's punctuation outweighs a chat template's, so this bounds the tokens. */
export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value) ?? "");
}

export async function openRequest(meter: Meter, request: Parameters<Meter["openRequest"]>[0]): Promise<RequestGrant> {
  const maxOutputTokens = Math.max(request.maxOutputTokens, MIN_OUTPUT_TOKENS);
  const grant = await meter.openRequest({ ...request, maxOutputTokens });
  if (!grant.granted || grant.maxOutputTokens >= MIN_OUTPUT_TOKENS) return grant;
  await meter.closeRequest(NO_TOKENS);
  return { granted: false, cap: "output_tokens" };
}

export function inputOf(tokens: TokenCount): number {
  return tokens.input + tokens.cachedInput + tokens.cacheWrite;
}

interface ExchangeSizes {
  /** `NO_TOKENS` where the provider reported nothing. */
  reported: TokenCount;
  /** False when the reply broke off, so that the output reported so far is not all of it. */
  isComplete: boolean;
  requestBytes: number;
  replyBytes: number;
  /** What the request was opened with. No estimate exceeds it. */
  limits: { inputTokens: number; maxOutputTokens: number };
}

/** What the provider reported, with an estimate for whatever it left out. */
export function tokensToCharge({ reported, isComplete, requestBytes, replyBytes, limits }: ExchangeSizes): TokenCount {
  const estimate = (bytes: number, limit: number) => Math.min(Math.ceil(bytes / BYTES_PER_TOKEN), limit);
  const isOutputKnown = isComplete && reported.output > 0;
  return {
    ...reported,
    input: inputOf(reported) > 0 ? reported.input : estimate(requestBytes, limits.inputTokens),
    output: Math.max(reported.output, isOutputKnown ? 0 : estimate(replyBytes, limits.maxOutputTokens)),
  };
}

/** Makes a provider's figures safe for the ledger, whatever it sent. */
export function tokenCount(counts: Partial<Record<keyof TokenCount, number | null | undefined>>): TokenCount {
  const whole = (count?: number | null) => (count && count > 0 ? Math.min(Math.ceil(count), 1e9) : 0);
  return {
    input: whole(counts.input),
    cachedInput: whole(counts.cachedInput),
    cacheWrite: whole(counts.cacheWrite),
    output: whole(counts.output),
  };
}
