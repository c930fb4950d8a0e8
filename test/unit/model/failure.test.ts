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
