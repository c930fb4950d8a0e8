import { z } from "zod";
import { messageOf } from "#shared/base/problem.js";
import { retryAfterMsIn } from "#shared/base/retry-after.js";
import { clip } from "#shared/base/text.js";
import { parseJson } from "./conversation.js";
import type { Endpoint } from "./endpoint.js";

/** Why a provider gave no reply. `message` names the cause and the remedy, and never holds the key. */
export type ProviderFailure = { message: string } & (
  | RequestFailure
  /** The task's: its request will never be accepted, though other tasks' may be. */
  | { kind: "rejected" }
  | ServiceFailure
);

/** This request's fault: another one, in the same conversation, may do. */
type RequestFailure =
  /** `limit` bounds the request with its reply, and `maxOutput` the reply alone. `isRate`: the limit is one for a minute. */
  | { kind: "too_long"; limit?: number | undefined; maxOutput?: number | undefined; isRate?: boolean }
  /** The model wrote a tool call of about this size, which the provider could not read. */
  | { kind: "garbled"; bytes: number };

/** The provider's fault, which every task would meet. */
type ServiceFailure =
  /** Ask again after the wait. */
  | { kind: "rate_limited"; retryAfterMs: number }
  /** The key is missing or refused: asking again is useless until a person acts. */
  | { kind: "unauthorized" }
  /** Credit, quota, access or the model is lacking. That may pass with nothing changed here, but not soon. */
  | { kind: "suspended"; only?: "model"; isModelGone?: true }
  /** Down, unreachable or stalled: asking again later may work. */
  | { kind: "unavailable"; retryAfterMs?: number | undefined };

export interface Refusal {
  status: number;
  /** Names in lower case. */
  headers: Record<string, string | undefined>;
  body: string;
}

const DEFAULT_WAIT_MS = 60_000;
const MAX_READ_CHARS = 100_000;

// Statuses tell little: an empty account is a 429 at OpenAI, a 400 at Anthropic and a 403 at Kimi. So words come first.
const OUT_OF_CREDIT =
  /insufficient[_ ](quota|balance|credits)|billing_(error|hard_limit_reached|not_active)|credit balance is too low|specified (workspace )?API usage limits|usage limit|arrearage/i;
const BAD_KEY = /API[ _]key[ _](is |has )?(not valid|invalid|expired)|(invalid|incorrect|expired)[ _]API[ _]key/i;
const TOO_LONG =
  /context[ _](length|window|size|limit)|(prompt|input|context) is too long|exceeds the maximum number of tokens|maximum prompt length|reduce the length of the messages|exceeded model token limit|request_too_large|range of input length/i;
const CONTEXT_LIMIT =
  /"n_ctx": ?(\d+)|(?:context|prompt) (?:length|size|window) (?:is |of |\()(?:only )?(\d+)|> ?(\d+)|tokens allowed \((\d+)|with (\d+) maximum context|token limit: (\d+)/i;
const OUTPUT_LIMIT =
  /max_(?:completion_|output_)?tokens\b.{0,80}?(?:at most|less than or equal to|range of max_tokens is \[1,) `?(\d+)|max_tokens: \d+ > (\d+)|range of max_tokens is \[1, (\d+)/i;
const GARBLED = /tool_use_failed|(error parsing|failed to parse) (tool call|input at pos)|tool call validation failed/i;
const FLAGGED = /flagged|moderation|content[_ ](filter|policy|management)|data_inspection_failed/i;
const NO_SUCH_MODEL =
  /model_not_found|model_decommissioned|invalid[_ ]model|no endpoints found|not a valid model|model\b.{0,100}\b(not found|(does )?not exist|deprecated|decommissioned|retired|no longer)|"model: /i;
const UNSUPPORTED =
  /(not support|unsupported|not permitted|unrecognized|requires).{0,80}(tools|tool use|effort|thinking)|(effort|tools)\b.{0,80}\b(not supported|unsupported|not permitted|requires)/i;

const numberIn = (pattern: RegExp, text: string) => Number(pattern.exec(text)?.slice(1).find(Boolean)) || undefined;

/** Sorts a refusal by whose fault it is. */
export function failureOfRefusal(endpoint: Endpoint, { status, headers, body: whole }: Refusal): ProviderFailure {
  const body = withoutKey(endpoint, whole.slice(0, MAX_READ_CHARS));
  const { model, baseUrl, api, apiKeyEnv } = endpoint;
  const words = explanationIn(body);
  const tell = (remedy: string) => sentence(endpoint, `answered ${status}: ${words}`, remedy);
  // A provider may quote what the model wrote or was sent, which must not be taken for its own words.
  const said = body.replace(/"(failed_generation|flagged_input)": ?"(?:[^"\\]|\\.)*"/g, "") + words;
  const retryAfterMs = retryAfterMsIn(headers) ?? waitIn(said);
  const isClients = status >= 400 && status < 500;

  if (GARBLED.test(said)) return { kind: "garbled", bytes: body.length, message: tell("The model is asked again.") };
  const [, limit, asked] = /Limit:? (\d+),(?: Used:? \d+,)? Requested:? (\d+)/i.exec(said)?.map(Number) ?? [];
  if (isClients && limit && asked && asked > limit) {
    const message = tell("No wait would help. Raise that limit with the provider, or use another model.");
    return { kind: "too_long", limit, isRate: true, message };
  }
  const maxOutput = status === 400 ? numberIn(OUTPUT_LIMIT, said) : undefined;
  if (maxOutput || status === 413 || (status !== 429 && TOO_LONG.test(said))) {
    const message = tell(`Give the task a shorter goal, or use a model with more room than ${model}.`);
    return { kind: "too_long", limit: numberIn(CONTEXT_LIMIT, said), maxOutput, message };
  }
  if (isClients && status !== 429 && FLAGGED.test(said)) return { kind: "rejected", message: tell("Reword the task.") };

  // Alibaba calls its limit for a minute a quota.
  const isThrottled = status === 429 && /allocated quota exceeded|#token-limit/i.test(said);
  if (status === 402 || (isClients && !isThrottled && OUT_OF_CREDIT.test(said))) {
    return { kind: "suspended", message: tell("Add credit to the account, or wait for its quota to renew.") };
  }
  const mendKey = apiKeyEnv ? `Check the key in ${apiKeyEnv}` : "Give the provider an `api_key_env`";
  if (status === 401 || (isClients && BAD_KEY.test(said))) {
    return { kind: "unauthorized", message: tell(`${mendKey}, then restart or run \`nightkeep resume\`.`) };
  }
  if (isClients && (status === 429 ? /\blimit: 0\b/ : NO_SUCH_MODEL).test(said)) {
    return {
      kind: "suspended",
      only: "model",
      isModelGone: true,
      message: tell(`Name a model other than ${model}, or get access to it.`),
    };
  }
  if (status === 403) return { kind: "suspended", message: tell(`${mendKey}, and what the account may use.`) };
  if (status === 429) {
    const message = tell("Work goes on when its rate limit allows.");
    return { kind: "rate_limited", retryAfterMs: retryAfterMs ?? DEFAULT_WAIT_MS, message };
  }
  if (UNSUPPORTED.test(said)) {
    const remedy = `Use a model that can call tools${endpoint.effort ? `, and an \`effort\` that it takes` : ""}.`;
    return { kind: "suspended", only: "model", message: tell(remedy) };
  }
  if (status >= 500 || status === 408 || status === 409 || status === 498) {
    return { kind: "unavailable", retryAfterMs, message: tell("If this lasts, check the provider's status.") };
  }
  if (status < 400 || [404, 405, 407, 410].includes(status)) {
    const remedy = `Check its \`base_url\` (${baseUrl}), \`api\` (${api}) and model (${model}).`;
    return { kind: "suspended", only: "model", message: tell(remedy) };
  }
  return { kind: "rejected", message: tell(`Check that ${model} can call tools and has room for this much context.`) };
}

/** Gemini gives the wait only in the body, and so does any provider inside a stream. */
function waitIn(body: string): number | undefined {
  const wait = /(?:"retryDelay": ?"|(?:try again|retry) in )((?:[\d.]+(?:h|ms|m|s))+)/i.exec(body)?.[1] ?? "";
  const unitMs: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
  const parts = [...wait.matchAll(/([\d.]+)([a-z]+)/g)].map(
    ([, count, unit = ""]) => Number(count) * (unitMs[unit] ?? 0),
  );
  return retryAfterMsIn({ "retry-after-ms": String(parts.reduce((sum, each) => sum + each, 0)) });
}

const STATUS_BY_ERROR_NAME: [RegExp, number][] = [
  [/rate_limit|allocated quota exceeded/i, 429],
  [/authentication_error|permission_error|invalid_api_key/, 401],
  [OUT_OF_CREDIT, 402],
  [/invalid_request|invalid_prompt/, 400],
  [TOO_LONG, 400],
  [GARBLED, 400],
];

/** An error that a provider sends inside a stream, after it has already answered 200. */
export function failureOfStreamError(endpoint: Endpoint, error: unknown): ProviderFailure {
  const body = error instanceof Error ? error.message : (JSON.stringify(error) ?? "");
  const status = numberIn(/"code":"?(4\d\d)\b/, body) ?? STATUS_BY_ERROR_NAME.find(([name]) => name.test(body))?.[1];
  if (status) return failureOfRefusal(endpoint, { status, headers: {}, body });
  const cause = `broke off its reply: ${explanationIn(withoutKey(endpoint, body))}`;
  const remedy = `If this lasts, check the provider's status, and that it speaks ${endpoint.api}.`;
  return { kind: "unavailable", message: sentence(endpoint, cause, remedy) };
}

export function failureOfConnection(endpoint: Endpoint, error: unknown): ProviderFailure {
  const cause = `cannot be reached at ${endpoint.baseUrl}: ${rootCauseOf(error)}`;
  const remedy = "Check that it is running and that its `base_url` is right.";
  return { kind: "unavailable", message: sentence(endpoint, cause, remedy) };
}

export function failureOfStall(endpoint: Endpoint): ProviderFailure {
  const cause = `sent nothing for ${endpoint.stallTimeoutMs / 1000} s`;
  return { kind: "unavailable", message: sentence(endpoint, cause, "For a slow model, raise its `stall_timeout`.") };
}

export function failureOfFilter(endpoint: Endpoint): ProviderFailure {
  return { kind: "rejected", message: sentence(endpoint, "withheld its reply (content filter)", "Reword the task.") };
}

export function failureOfFlood(endpoint: Endpoint, limit: number): ProviderFailure {
  const cause = `sent far more than the ${limit} tokens that the request allowed, so its reply was broken off`;
  return { kind: "rejected", message: sentence(endpoint, cause, "Check that the server keeps to the output limit.") };
}

/** A limit for each minute that even a small request passes would fail every task, so it is the provider's fault. */
export function withRateAsLasting(failure: ProviderFailure): ProviderFailure {
  const isRate = failure.kind === "too_long" && failure.isRate;
  return isRate ? { kind: "suspended", only: "model", message: failure.message } : failure;
}

/** For a server that would not say so itself. */
export function failureOfContext(endpoint: Endpoint, limit: number): ProviderFailure {
  const cause = `runs ${endpoint.model} with a context of ${limit} tokens, and cuts a prompt as long as this task's`;
  return { kind: "too_long", limit, message: sentence(endpoint, cause, "Raise its context, or shorten the goal.") };
}

/** Saves a request that could only be refused. */
export function failureOfMissingKey(endpoint: Endpoint): ProviderFailure | undefined {
  if (!endpoint.apiKeyEnv || endpoint.apiKey) return undefined;
  const cause = `has no key: ${endpoint.apiKeyEnv} is not set`;
  return { kind: "unauthorized", message: sentence(endpoint, cause, "Set it and restart.") };
}

/** Providers may quote the key in an error. A key of a few letters is no secret, and would match ordinary words. */
export function withoutKey({ apiKey }: Endpoint, text: string): string {
  return apiKey && apiKey.length >= 8 ? text.replaceAll(apiKey, "[key]") : text;
}

function sentence(endpoint: Endpoint, cause: string, remedy: string): string {
  return `Provider "${endpoint.provider}" ${withoutKey(endpoint, cause).replace(/[.\s]*$/, ".")} ${remedy}`;
}

const errorSchema = z.looseObject({
  message: z.unknown().optional(),
  metadata: z.looseObject({ raw: z.unknown().optional() }).nullish().catch(undefined),
});

/** The innermost words. OpenRouter wraps the cause in `metadata.raw`, and Gemini wraps the whole error in a list. */
function wordsIn(value: unknown, depth = 0): string | undefined {
  if (depth > 8) return undefined;
  if (typeof value === "string") return (/^\s*[[{]/.test(value) && wordsIn(parseJson(value), depth + 1)) || value;
  const error = errorSchema.safeParse(value).data;
  const inner = Array.isArray(value)
    ? value.slice(0, 1)
    : [error?.metadata?.raw, error?.error, error?.message, error?.response];
  return inner.map((each) => (each ? wordsIn(each, depth + 1) : undefined)).find(Boolean);
}

function explanationIn(body: string): string {
  return (
    clip(wordsIn(body) ?? body, 400)
      .replace(/\s+/g, " ")
      .trim() || "no explanation"
  );
}

function rootCauseOf(error: unknown, depth = 0): string {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error ? error.cause : undefined;
  return inner && depth < 5 ? rootCauseOf(inner, depth + 1) : messageOf(error);
}
