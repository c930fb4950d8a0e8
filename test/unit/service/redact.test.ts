import { expect, test } from "vitest";
import { emptyConfig } from "#shared/config/load.js";
import { createRedactor } from "#shared/config/redact.js";
import { aTask } from "../../support/tasks.js";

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

test.each(["ollama", "failed", "verify", "release", "c0ffee", "2027-03"])(
  "a key whose value is %s is masked in a task's free text, and in none of its identifiers",
  (key) => {
    const task = (text) => ({
      ...aTask({ repo: "ollama-tools", goal: text, fix: { check: "verify", first_red: "c0ffee00", last_green: null } }),
      ...{ state: "failed", stage: "verify", reason: text, summary: text, url: "https://forge.example/ollama/pull/1" },
      origin: { skill: "release", spare_route: { provider: "ollama", model: "ollama/m" } },
      base: { branch: "release", commit: "c0ffee00" },
      work: { commit: "c0ffee11", bundle: "c0ffee/bundle", patch: "c0ffee/patch" },
      steps: [{ id: "verify", state: "failed", reason: text, output: { blob: "c0ffee/output" } }],
      judgement: { outcome: "pass", gates: [{ name: "checks", evidence: text }], still_red: ["verify"], reason: text },
      a_field_that_nobody_listed: text,
      offer: { patch: text, output: text },
    });
    expect(redactor({ NATS_TOKEN: key }).value(task(`Saw ${key}`))).toEqual(task("Saw [redacted]"));
  },
);

test("all of a signal's data is free text, and a real key is masked even where a name should be", () => {
  const real = "sk-made-up-0123456789abcdef";
  const { value } = redactor({ NATS_TOKEN: "ollama", NATS_PASSWORD: real });
  expect(
    value({ repo: "ollama", key: real, url: "https://me:pw@host/", data: { name: "ollama", commit: [real] } }),
  ).toEqual({
    repo: "ollama",
    key: "[redacted]",
    url: "https://me:[redacted]@host/",
    data: { name: "[redacted]", commit: ["[redacted]"] },
  });
});

test("a long value that the config uses as a name stays a name", () => {
  const name = "integration-tests-on-postgres";
  const config = { ...emptyConfig(), repos: [{ name: "app", checks: { [name]: {} } }] };
  expect(createRedactor(config, { NATS_TOKEN: name }).value({ name, output: name })).toEqual({
    name,
    output: "[redacted]",
  });
});

test("a JSON text keeps its keys and enum values, and broken JSON is masked whole", () => {
  const { json } = redactor({ NATS_TOKEN: "assistant" });
  expect(json('{"role":"assistant","assistant":"an assistant"}')).toBe(
    '{"role":"assistant","assistant":"an [redacted]"}',
  );
  expect(json('{"role":"assistant"')).toBe('{"role":"[redacted]"');
});
