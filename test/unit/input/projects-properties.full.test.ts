import fc from "fast-check";
import { expect, test } from "vitest";
import { configText } from "#services/cli/init/config-text.js";
import { isProblem } from "#shared/base/problem.js";
import { parseConfig } from "#shared/config/load.js";
import { detectCommands } from "#shared/detect/detect.js";

const holds = (...args) => fc.assert(fc.asyncProperty(...args), { seed: 8, numRuns: 300 });
const someLines = (...lines) => fc.subarray(lines).map((some) => `${some.join("\n")}\n`);
const script = fc.constantFrom("vitest run", "tsc && jest", "node --test", "echo no test specified");
const manifest = fc
  .record(
    {
      scripts: fc.dictionary(fc.constantFrom("test", "build", "lint"), script),
      packageManager: fc.constantFrom("pnpm@9", "yarn@4", "bun@1"),
      workspaces: fc.constant(["web"]),
    },
    { requiredKeys: [] },
  )
  .map((json) => JSON.stringify(json, null, 2));

const FILES = {
  "package.json": manifest,
  "web/package.json": manifest,
  "Cargo.toml": someLines("[workspace]", "[package]"),
  Makefile: someLines("test: build", "build:", "deps lint:", "check := 1"),
  "pyproject.toml": someLines("[project]", "[project.optional-dependencies]\ntest = []", "[tool.poetry]"),
  ".github/workflows/ci.yml": someLines(
    "on: push\njobs:\n  test:\n    steps:",
    "      - run: npm test",
    "      - run: |\n          cd web\n          npm run test",
  ),
  ".gitlab-ci.yml": someLines("services: [postgres]", "unit:\n  script: [pip install mock, pytest -q]"),
  "tox.ini": someLines("[testenv]", "deps =\n  six", "commands = pytest {posargs}"),
  "CMakeLists.txt": someLines("enable_testing()"),
  "tests/test_app.py": someLines("import unittest"),
  ...Object.fromEntries(
    ["go.mod", "yarn.lock", "package-lock.json", "uv.lock", "requirements.txt"].map((name) => [name, fc.constant("")]),
  ),
};
const project = fc.record(FILES, { requiredKeys: [] });

async function repoFor(files) {
  const commands = await detectCommands({ paths: Object.keys(files), read: async (path) => files[path] ?? "" });
  const text = configText({ url: "/srv/app", skillsFolder: "skills", commands });
  return parseConfig(text, "/etc/nightkeep.toml").repos[0];
}

test("a project gives the same config with a byte-order mark, CRLF, and its files in another order", async () => {
  await holds(project, fc.constantFrom("", "\ufeff"), fc.constantFrom("\n", "\r\n"), async (files, mark, end) => {
    const saved = Object.entries(files).map(([path, text]) => [path, mark + text.replaceAll("\n", end)]);
    expect(await repoFor(Object.fromEntries(saved.reverse()))).toEqual(await repoFor(files));
  });
});

test("whatever a project's files hold, the config loads, or package.json is named as broken", async () => {
  const anything = fc.oneof(fc.string({ unit: "grapheme" }), fc.json());
  await holds(project, fc.dictionary(fc.constantFrom(...Object.keys(FILES)), anything), async (files, spoilt) => {
    const outcome = await repoFor({ ...files, ...spoilt }).catch((error) => error);
    if (isProblem(outcome) && "package.json" in spoilt) expect(outcome.message).toMatch(/^package.json is not a valid/);
    else expect(outcome.url).toBe("/srv/app");
  });
});
