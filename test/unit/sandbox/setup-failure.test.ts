import { expect, it } from "vitest";
import { setupFailure } from "#shared/sandbox/setup-failure.js";

const failureOf = (output, more = {}) =>
  setupFailure("install", { ended: "exit", exitCode: 1, durationMs: 1, output, ...more });

it.each([
  ["sh: 1: pnpm: not found", "needs a program"],
  ["sh: 1: sudo: not found", "tries to change the system"],
  ["npm error code E401", "A registry refused it"],
  ["ERROR: HTTP error 403 while getting a.whl", "A registry refused it"],
  ["npm error code E404", "lacks a package"],
  ["ERROR: Package 'a' requires a different Python: 3.11.7 not in '>=3.12'", "another version"],
  ["go: go.mod requires go >= 1.99 (running go 1.26.8)", "another version"],
  ["npm warn EBADENGINE Unsupported engine\nnpm error code ERESOLVE", "conflict"],
  [
    "npm error `npm ci` can only install packages when your package.json and package-lock.json are in sync.",
    "lock file does not match",
  ],
  ["npm error The `npm ci` command can only install with an existing package-lock.json or", "none is committed"],
  ["a.c:1:10: fatal error: libpq-fe.h: No such file or directory", "system library"],
  ["npm error code SELF_SIGNED_CERT_IN_CHAIN", "certificate"],
  ["something else", "Try it in a fresh clone"],
])("names the cause of %j", (output, cause) => {
  expect(failureOf(output)).toMatchObject({ isOutage: false, message: expect.stringContaining(cause) });
});

it("takes a failed lookup for an outage, but behind the fence for a program that went past the proxy", () => {
  const output = "ssh: Could not resolve hostname example.com";
  expect(failureOf(output)).toMatchObject({ isOutage: true, message: expect.stringContaining("cannot reach") });
  const fenced = failureOf(output, { fence: { refused: [], unreachable: [] } });
  expect(fenced).toMatchObject({ isOutage: false, message: expect.stringContaining("went past the proxy") });
});
