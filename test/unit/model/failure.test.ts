import { expect, test } from "vitest";
import { failureOfRefusal, failureOfStreamError } from "#shared/model/failure.js";
import { endpointAt, REAL_KEY } from "../../support/meter.js";

const endpoint = endpointAt("http://127.0.0.1:1/v1", "openai-chat");
const refusal = (status, error = {}, headers = {}) =>
  failureOfRefusal(endpoint, { status, headers, body: JSON.stringify({ error: { message: "No", ...error } }) });

test.each([
  [401, {}, "unauthorized"],
  [402, {}, "suspended"],
  [403, {}, "suspended"],
  [429, { code: "insufficient_quota" }, "suspended"],
  [400, { message: "Your credit balance is too low to access the Anthropic API." }, "suspended"],
  [429, { message: "You exceeded your current quota", status: "RESOURCE_EXHAUSTED" }, "rate_limited"],
  [408, {}, "unavailable"],
  [500, {}, "unavailable"],
  [529, { type: "overloaded_error" }, "unavailable"],
  [400, { code: "context_length_exceeded" }, "too_long"],
  [404, {}, "suspended"],
  [400, {}, "rejected"],
])("status %i with %j is %s", (status, error, kind) => {
  expect(refusal(status, error).kind).toBe(kind);
});

test.each([
  [{ "retry-after": "3600" }, 3_600_000],
  [{ "retry-after": "1.5" }, 1500],
  [{ "retry-after": "2", "retry-after-ms": "1200" }, 1200],
  [{ "retry-after": "Mon, 01 Jan 2001 01:00:00 GMT", date: "Mon, 01 Jan 2001 00:00:00 GMT" }, 3_600_000],
  [{ "retry-after": "Mon, 01 Jan 2001 01:00:00 GMT" }, 1000],
  [{ "retry-after": "-5" }, 1000],
  [{ "retry-after": "99999999999" }, 7 * 86_400_000],
  [{ "retry-after": "soon" }, 60_000],
  [{}, 60_000],
])("a 429 with %j waits %i ms", (headers, retryAfterMs) => {
  expect(refusal(429, {}, headers)).toMatchObject({ kind: "rate_limited", retryAfterMs });
});

test("a refusal names the provider, its words and the key's variable, but not the key", () => {
  expect(refusal(401, { message: `Incorrect API key: ${REAL_KEY}` }).message).toMatch(
    /^Provider "main" answered 401: Incorrect API key: \[key\]\. Check the key in KEY/,
  );
});

test("an error inside a stream is judged by its name", () => {
  const kindOf = (error) => failureOfStreamError(endpoint, error).kind;
  expect(kindOf({ type: "overloaded_error", message: "Overloaded" })).toBe("unavailable");
  expect(kindOf({ code: "rate_limit_exceeded", message: "Slow down" })).toBe("rate_limited");
  expect(kindOf({ code: "insufficient_quota", message: "Pay" })).toBe("suspended");
  expect(kindOf({ code: "context_length_exceeded", message: "Too long" })).toBe("too_long");
});

const openAi = (message, code = null) => ({ error: { message, type: "invalid_request_error", param: null, code } });
const anthropic = (type, message) => ({ type: "error", error: { type, message } });
const gemini = (code, status, message, details = []) => [{ error: { code, message, status, details } }];
const openRouter = (code, message, metadata = undefined) => ({ error: { code, message, metadata } });
const tooLarge = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000.";
const ofModel = { kind: "suspended", only: "model" };

test.each([
  [
    "OpenAI, a full context",
    400,
    openAi("This model's maximum context length is 128000 tokens."),
    { kind: "too_long", limit: 128_000 },
  ],
  [
    "OpenAI, above a minute's limit",
    429,
    openAi(tooLarge, "rate_limit_exceeded"),
    { kind: "too_long", limit: 30_000, isRate: true },
  ],
  ["OpenAI, a retired model", 404, openAi("The model `m` has been deprecated", "model_not_found"), ofModel],
  [
    "OpenAI, a lower output limit",
    400,
    openAi("max_tokens is too large: 8192. This model supports at most 4096 completion tokens"),
    { maxOutput: 4096 },
  ],
  [
    "OpenAI, no effort",
    400,
    openAi("Unsupported parameter: 'reasoning.effort' is not supported with this model."),
    ofModel,
  ],
  [
    "Anthropic, a full context",
    400,
    anthropic("invalid_request_error", "prompt is too long: 213462 tokens > 200000 maximum"),
    { kind: "too_long", limit: 200_000 },
  ],
  [
    "Anthropic, a retired model",
    404,
    anthropic("not_found_error", "model: claude-2"),
    { ...ofModel, isModelGone: true },
  ],
  [
    "Gemini, an expired key",
    400,
    gemini(400, "INVALID_ARGUMENT", "API key expired. Please renew the API key."),
    { kind: "unauthorized", message: expect.stringContaining("400: API key expired") },
  ],
  [
    "Gemini, a wait",
    429,
    gemini(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota", [{ retryDelay: "34s" }]),
    { kind: "rate_limited", retryAfterMs: 34_000 },
  ],
  [
    "Gemini, a model outside the plan",
    429,
    gemini(429, "RESOURCE_EXHAUSTED", "Quota exceeded for metric: requests, limit: 0"),
    ofModel,
  ],
  [
    "Gemini, a full context",
    400,
    gemini(
      400,
      "INVALID_ARGUMENT",
      "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
    ),
    { limit: 1_048_575 },
  ],
  [
    "OpenRouter, credit",
    402,
    openRouter(402, "This request requires more credits, or fewer max_tokens."),
    { kind: "suspended" },
  ],
  [
    "OpenRouter, moderation",
    403,
    openRouter(403, "Your input was flagged", { reasons: ["x"], flagged_input: "context length" }),
    { kind: "rejected" },
  ],
  [
    "OpenRouter, a wrapped cause",
    400,
    openRouter(400, "Provider returned error", { raw: JSON.stringify(openAi("Bad role")) }),
    { kind: "rejected", message: expect.stringContaining("400: Bad role.") },
  ],
  ["Groq, above a minute's limit", 413, openAi(tooLarge, "rate_limit_exceeded"), { kind: "too_long", isRate: true }],
  [
    "Groq, a day's limit",
    429,
    openAi("Limit 100000, Used 97050, Requested 3619. Please try again in 9m38s."),
    { kind: "rate_limited", retryAfterMs: 578_000 },
  ],
  [
    "Groq, an unreadable call",
    400,
    { error: { message: "Failed to call a function.", code: "tool_use_failed", failed_generation: "<f" } },
    { kind: "garbled" },
  ],
  ["Groq, a retired model", 400, openAi("The model `m` has been decommissioned", "model_decommissioned"), ofModel],
  [
    "Mistral, a full context",
    400,
    { object: "error", message: "Prompt contains 40000 tokens, too large for model with 32768 maximum context length" },
    { kind: "too_long", limit: 32_768 },
  ],
  ["DeepSeek, credit", 402, openAi("Insufficient Balance"), { kind: "suspended" }],
  [
    "Kimi, a quota that renews",
    403,
    anthropic("permission_error", "You've reached your usage limit for this billing cycle."),
    { kind: "suspended" },
  ],
  [
    "Alibaba, a minute's limit",
    429,
    openAi("Allocated quota exceeded, please increase your quota limit.", "insufficient_quota"),
    { kind: "rate_limited" },
  ],
  ["Ollama, a model not pulled", 404, openAi("model 'm' not found"), ofModel],
  ["Ollama, no tools", 400, openAi("library/m:latest does not support tools"), ofModel],
  [
    "llama.cpp, a full context",
    400,
    {
      error: {
        code: 400,
        message: "request (5000 tokens) exceeds the available context size (4096 tokens)",
        type: "exceed_context_size_error",
        n_ctx: 4096,
      },
    },
    { kind: "too_long", limit: 4096 },
  ],
])("%s", (_, status, body, failure) => {
  expect(failureOfRefusal(endpoint, { status, headers: {}, body: JSON.stringify(body) })).toMatchObject(failure);
});
