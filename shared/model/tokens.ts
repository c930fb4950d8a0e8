import { type Meter, NO_TOKENS, type RequestGrant, type TokenCount } from "#shared/domain/budget.js";
import type { ReportedTokens } from "./usage.js";

/** Providers add a few hundred tokens of their own that explain tools to the model. */
export const HIDDEN_PROMPT_TOKENS = 800;

/** The Responses API refuses a lower limit, and no reply is of use within it. */
const MIN_OUTPUT_TOKENS = 16;

/** English takes about four bytes a token and code a little over three, so an estimate leans high. */
export const BYTES_PER_TOKEN = 3;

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
  reported: ReportedTokens;
  /** False when the reply broke off, so that the output reported so far is not all of it. */
  isComplete: boolean;
  /** It ran into its output limit, perhaps with reasoning that was never shown. */
  isCutOff?: boolean;
  requestBytes: number;
  replyBytes: number;
  /** What the request was opened with. No estimate exceeds it. */
  limits: { inputTokens: number; maxOutputTokens: number };
}

/** What the provider reported, with an estimate for whatever it left out. */
export function tokensToCharge(sizes: ExchangeSizes): TokenCount {
  const { reported, isComplete, isCutOff, requestBytes, replyBytes, limits } = sizes;
  const { total = 0, ...known } = reported;
  const estimate = (bytes: number, limit: number) => Math.min(Math.ceil(bytes / BYTES_PER_TOKEN), limit);
  const guessedOutput = isCutOff ? limits.maxOutputTokens : estimate(replyBytes, limits.maxOutputTokens);
  const output = isComplete && known.output > 0 ? known.output : Math.max(known.output, guessedOutput);
  const guessedInput = estimate(requestBytes, limits.inputTokens);
  const input =
    inputOf(known) > 0 ? known.input : total > 0 ? Math.min(guessedInput, Math.max(0, total - output)) : guessedInput;
  // What the total has beyond its parts is thinking, which Gemini and xAI leave out of the output and bill as output.
  return { ...known, input, output: Math.max(output, total - inputOf({ ...known, input })) };
}
