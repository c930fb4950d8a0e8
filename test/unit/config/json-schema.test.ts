import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import Ajv from "ajv";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";

const read = (path) => readFileSync(packageFile(path), "utf8");
const schema = JSON.parse(read("deploy/nightkeep.schema.json"));
const validate = new Ajv({ allowUnionTypes: true, strictTuples: false, allErrors: true }).compile(schema);
const faultsIn = (text) => (validate(parse(text)) ? [] : validate.errors);
const REPO = '[[repos]]\nurl = "."\n';

/** Every key at every depth, with its own schema. */
function keysOf(shape, at = "") {
  const entries = [shape.items, shape.additionalProperties].filter((inner) => typeof inner === "object");
  return [
    ...Object.entries(shape.properties ?? {}).flatMap(([key, inner]) => [
      [at + key, inner],
      ...keysOf(inner, `${at}${key}.`),
    ]),
    ...entries.flatMap((inner) => keysOf(inner, at)),
  ];
}

test("the committed schema is what `npm run schema` writes", () => {
  const printed = execFileSync(process.execPath, [packageFile("dist/deploy/config-schema.entry.js")]);
  expect(JSON.parse(printed.toString())).toEqual(schema);
});

test("it accepts the example config, with and without its comments, and every config in the manual", () => {
  const example = read("deploy/nightkeep.example.toml");
  const pages = readdirSync(packageFile("docs")).filter((name) => name.endsWith(".md") && name !== "plans.md");
  const shown = ["README.md", ...pages.map((name) => `docs/${name}`)].flatMap((page) =>
    [...read(page).matchAll(/^```toml\n(.*?)^```$/gms)].map(([, text]) => text),
  );
  expect(shown.length).toBeGreaterThan(3);
  for (const text of [example, example.replace(/^# /gm, ""), ...shown]) expect(faultsIn(text), text).toEqual([]);
});

test.each([
  'skills = "./skills"',
  `${REPO}poll = 30\nchecks.lint = "make lint"\nenv = { CI = true, JOBS = 2 }`,
  '[agents.mine]\ncommand = "my-agent {prompt}"',
])("it accepts the short form %j", (text) => expect(faultsIn(text)).toEqual([]));

test.each([
  ['mdoe = "work"', { additionalProperty: "mdoe" }],
  [`${REPO}tset = "make"`, { additionalProperty: "tset" }],
  [`${REPO}checks.lint = { run = "a", fx = "b" }`, { additionalProperty: "fx" }],
  ['[agents.mine]\nmodle = "m"', { additionalProperty: "modle" }],
  ['mode = "sleep"', { allowedValues: ["work", "observe"] }],
  ['[[repos]]\nname = "api"', { missingProperty: "url" }],
  ["[limits]\nmax_attempts = true", { type: ["string", "number"] }],
])("it flags %j", (text, params) => expect(faultsIn(text)).toMatchObject([{ params }]));

test("every key has a description, and defaults and choices are given as they are written", () => {
  const keys = keysOf(schema);
  expect(keys.filter(([, { description }]) => !description).map(([key]) => key)).toEqual([]);
  expect(Object.fromEntries(keys)).toMatchObject({
    "repos.poll": { default: "60s" },
    "limits.research.tool_calls": { default: 5 },
    "planner.observer": { default: true },
    "providers.api": { enum: ["openai-chat", "openai-responses", "anthropic"] },
    "agents.preset": { enum: ["codex", "claude", "opencode"] },
  });
  // The machine's own zone must not be written into it.
  expect(schema.properties.timezone).not.toHaveProperty("default");
});
