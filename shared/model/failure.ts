import { z } from "zod";
import { messageOf } from "#shared/base/problem.js";
import { retryAfterMsIn } from "#shared/base/retry-after.js";
import { clip } from "#shared/base/text.js";
import { parseJson } from "./conversation.js";
import type { Endpoint } from "./endpoint.js";

/** Why a provider gave no reply. `message` names the cause and the remedy, and never holds the key. */
export type ProviderFailure =
  /** Ask again after the wait. */
  | { kind: "rate_limited"; retryAfterMs: number; message: string }
  /** The key is missing, refused or out of credit: asking again is useless until a person acts. */
  | { kind: "unauthorized"; message: string }
  /** Down, unreachable or stalled: asking again later may work. */
  | { kind: "unavailable"; retryAfterMs?: number | undefined; message: string }
  /** This request will never be accepted, though others may be. */
  | { kind: "rejected"; message: string };

export interface Refusal {
  status: number;
  /** Names in lower case. */
  headers: Record<string, string | undefined>;
  body: string;
}

const DEFAULT_WAIT_MS = 60_000;

// Providers report an empty account under several statuses: OpenAI as 429, Anthropic as 400.
const OUT_OF_CREDIT =
  /insufficient[_ ](quota|balance|credits)|billing_(error|hard_limit_reached|not_active)|credit balance is too low|specified (workspace )?API usage limits/i;

export function failureOfRefusal(endpoint: Endpoint, { status, headers, body }: Refusal): ProviderFailure {
  const cause = `answered ${status}: ${explanationIn(withoutKey(endpoint, body))}`;
  const tell = (remedy: string) => sentence(endpoint, cause, remedy);
  if (status === 402 || (status < 500 && OUT_OF_CREDIT.test(body))) {
    return { kind: "unauthorized", message: tell("Add credit to the account, then run `nightkeep resume`.") };
  }
  if (status === 401 || status === 403 || (status === 400 && /API key not valid/i.test(body))) {
    const remedy = endpoint.apiKeyEnv ? `Check the key in ${endpoint.apiKeyEnv}` : "Give the provider an `api_key_env`";
    return { kind: "unauthorized", message: tell(`${remedy}, then restart or run \`nightkeep resume\`.`) };
  }
  const retryAfterMs = retryAfterMsIn(headers);
  if (status === 429) {
    const message = tell("Work goes on when its rate limit allows.");
    return { kind: "rate_limited", retryAfterMs: retryAfterMs ?? DEFAULT_WAIT_MS, message };
  }
  if (status >= 500 || status === 408 || status === 409) {
    return { kind: "unavailable", retryAfterMs, message: tell("If this lasts, check the provider's status.") };
  }
  const isMisdirected = status < 400 || status === 404 || status === 405;
  const settings = `\`base_url\` (${endpoint.baseUrl}), \`api\` (${endpoint.api}) and model (${endpoint.model})`;
  const remedy = isMisdirected
    ? `Check its ${settings}.`
    : `Check that ${endpoint.model} can call tools and has room for this much context.`;
  return { kind: "rejected", message: tell(remedy) };
}

const STATUS_BY_ERROR_NAME: [RegExp, number][] = [
  [/rate_limit|"code":"?429/, 429],
  [/authentication_error|permission_error|invalid_api_key/, 401],
  [OUT_OF_CREDIT, 402],
  [/invalid_request|invalid_prompt|context_length_exceeded/, 400],
];

/** An error that a provider sends inside a stream, after it has already answered 200. */
export function failureOfStreamError(endpoint: Endpoint, error: unknown): ProviderFailure {
  const body = error instanceof Error ? error.message : (JSON.stringify(error) ?? "");
  const status = STATUS_BY_ERROR_NAME.find(([name]) => name.test(body))?.[1];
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

const described = z.object({ message: z.string() }).transform(({ message }) => message);
const nested = z.object({ error: described.or(z.string()) }).transform(({ error }) => error);
const explanation = z.union([nested, described, z.object({ response: nested }).transform(({ response }) => response)]);

function explanationIn(body: string): string {
  const text = explanation.safeParse(parseJson(body)).data ?? body;
  return clip(text, 400).replace(/\s+/g, " ").trim() || "no explanation";
}

function rootCauseOf(error: unknown, depth = 0): string {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error ? error.cause : undefined;
  return inner && depth < 5 ? rootCauseOf(inner, depth + 1) : messageOf(error);
}
