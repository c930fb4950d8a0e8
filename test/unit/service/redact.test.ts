import { expect, test } from "vitest";
import { emptyConfig } from "#shared/config/load.js";
import { createRedactor } from "#shared/config/redact.js";

const redactor = (env) => createRedactor(emptyConfig(), env);

test("a secret is masked as written, JSON-escaped and URL-encoded", () => {
  const { text } = redactor({ NIGHTKEEP_TOKEN: 'a "b"/cd\n' });
  expect(text('a "b"/cd, a \\"b\\"/cd, a%20%22b%22%2Fcd')).toBe("[redacted], [redacted], [redacted]");
});

test("a secret that contains another is masked whole", () => {
  expect(redactor({ NIGHTKEEP_TOKEN: "secret", NATS_TOKEN: "secret-and-more" }).text("secret-and-more")).toBe(
    "[redacted]",
  );
});

test("credentials in NATS_URL are masked anywhere, and a password in any URL", () => {
  const { text } = redactor({ NATS_URL: "nats://token-one@a:4222,nats://me:pass-two@b:4222" });
  expect(text("token-one pass-two https://me:pw@git.example.com/x")).toBe(
    "[redacted] [redacted] https://me:[redacted]@git.example.com/x",
  );
});

test("data keeps its shape, and values too short to be secrets stay", () => {
  const { value } = redactor({ NATS_TOKEN: "123456", NATS_PASSWORD: "1" });
  expect(value({ n: 123456, list: ["is 123456", "1", null] })).toEqual({
    n: 123456,
    list: ["is [redacted]", "1", null],
  });
});
