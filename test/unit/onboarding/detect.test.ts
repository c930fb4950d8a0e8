import { expect, it } from "vitest";
import { configText } from "#services/cli/init/config-text.js";
import { detectProvider } from "#services/cli/init/provider.js";
import { parseConfig } from "#shared/config/load.js";
import { detectCommands } from "#shared/detect/detect.js";

async function textFor(files, env = {}) {
  const commands = await detectCommands(
    { paths: Object.keys(files), read: async (path) => files[path] ?? "" },
    (program) => program !== "pytest",
  );
  return configText({
    url: '/my "repo"',
    skillsFolder: "s",
    commands,
    provider: detectProvider(env),
  });
}

async function commandsFor(files) {
  const [repo] = parseConfig(await textFor(files), "/n.toml").repos;
  return [
    repo.setup,
    ...Object.entries(repo.checks).flatMap(([name, { run }]) => (/lint|format/.test(name) ? [] : run)),
  ];
}

const PYTEST = ". .venv/bin/activate && python -m pytest -v";
const manifest = (scripts, more = {}) => JSON.stringify({ scripts, ...more });

it.each([
  [
    "npm",
    { "package.json": `\uFEFF${manifest({ build: "tsc", test: "tsc && vitest run" })}`, "package-lock.json": "" },
    ["npm ci", "npm run build", "npm test -- --reporter=verbose"],
  ],
  [
    "npm with no lock file, whose runner is not last",
    { "package.json": manifest({ test: "jest && eslint ." }, { devDependencies: { jest: "1" } }) },
    ["npm install --no-package-lock", "npm test"],
  ],
  ["a fresh npm init", { "package.json": manifest({ test: 'echo "no test specified" && exit 1' }) }, [undefined]],
  [
    "a pnpm workspace",
    {
      "package.json": "{}",
      "pnpm-lock.yaml": "",
      "pnpm-workspace.yaml": "",
      "packages/a/package.json": manifest({ build: "tsc", test: "node --test" }),
      "test/broken/package.json": "{",
    },
    ["pnpm install --frozen-lockfile", "pnpm -r run build", "pnpm -r --no-bail run test"],
  ],
  [
    "yarn 1",
    { "package.json": manifest({ test: "jest" }), "yarn.lock": "" },
    ["yarn install --frozen-lockfile", "yarn test --verbose"],
  ],
  [
    "yarn 4",
    { "package.json": manifest({ test: "mocha" }, { packageManager: "yarn@4.1.0" }), "yarn.lock": "" },
    ["corepack yarn install --immutable", "corepack yarn test"],
  ],
  [
    "a Python package",
    { "pyproject.toml": '[project]\noptional-dependencies = { test = ["pytest"], docs = [] }', "tests/test_a.py": "" },
    ["python3 -m venv .venv && .venv/bin/pip install -e '.[test]' pytest", PYTEST],
  ],
  [
    "requirements files",
    { "requirements.txt": "", "requirements-dev.txt": "", "tests/requirements.txt": "", "test_a.py": "" },
    [
      "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt -r requirements-dev.txt -r tests/requirements.txt pytest",
      PYTEST,
    ],
  ],
  [
    "uv",
    { "pyproject.toml": '[dependency-groups]\ntest = ["pytest"]', "uv.lock": "", "tests/test_a.py": "" },
    ["uv sync --frozen --group test", PYTEST],
  ],
  ["plain unittest", { "tests/test_a.py": "import unittest" }, [undefined, "python3 -m unittest discover -s tests -v"]],
  ["Go", { "go.mod": "", Makefile: "test:" }, ["go mod download", "go build ./...", "go test -v ./..."]],
  [
    "a Cargo workspace",
    { "Cargo.toml": "[workspace]", "Cargo.lock": "" },
    ["cargo fetch --locked", "cargo build --workspace", "cargo test --workspace --no-fail-fast"],
  ],
  ["a Makefile", { Makefile: "test := 1\nall docs: a.o\ninstall:\ncheck: all" }, [undefined, "make all", "make check"]],
  [
    "two languages",
    { "go.mod": "", "package.json": manifest({ test: "node --test" }), "package-lock.json": "" },
    ["go mod download && npm ci", "go build ./...", "go test -v ./...", "npm test"],
  ],
  [
    "two folders, with an example beside them",
    {
      "backend/requirements.txt": "",
      "backend/tests/test_a.py": "",
      "web app/package.json": manifest({ build: "tsc", test: "mocha" }),
      "web app/package-lock.json": "",
      "examples/go/go.mod": "",
    },
    [
      "(cd backend && python3 -m venv .venv && .venv/bin/pip install -r requirements.txt pytest) && (cd 'web app' && npm ci)",
      `cd backend && ${PYTEST}`,
      "cd 'web app' && npm run build && npm test",
    ],
  ],
  [
    "tox",
    {
      "setup.py": "",
      "tests/test_a.py": "",
      "tox.ini":
        "[testenv]\ndeps =\n  mock\n  # a remark\n  py27: enum34\nextras = cli\ncommands = coverage run -m pytest -q {posargs:tests}",
    },
    [
      "python3 -m venv .venv && .venv/bin/pip install -e '.[cli]' mock pytest",
      ". .venv/bin/activate && python -m pytest tests -v",
    ],
  ],
  [
    "Django",
    { "requirements.txt": "django", "manage.py": "", "shop/tests.py": "" },
    [
      "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
      ". .venv/bin/activate && python manage.py test -v 2",
    ],
  ],
  [
    "Maven, beside a Gradle build",
    { "pom.xml": "", "build.gradle": "" },
    [expect.stringMatching(/^mvn -B /), "mvn -B -o -fae test"],
  ],
  [
    "Gradle's wrapper",
    { "build.gradle.kts": "", gradlew: "", "gradle/wrapper/gradle-wrapper.jar": "" },
    [expect.stringMatching(/^sh gradlew .* fetchDependencies$/), "sh gradlew --no-daemon --offline --continue test"],
  ],
  [
    "CMake, whose Makefile only runs a demo",
    {
      "CMakeLists.txt": 'option(APP_TESTS "" OFF)\noption(APP_FUZZ_TESTS "" OFF)\nenable_testing()',
      Makefile: "test: demo",
    },
    [
      undefined,
      expect.stringMatching(/^cmake -S . -B build -DAPP_TESTS=ON && cmake --build/),
      expect.stringMatching(/^ctest .*--no-tests=error/),
    ],
  ],
  [
    "Rails",
    { Gemfile: "", "bin/rails": "", "config/database.yml": "", "test/a_test.rb": "" },
    ["{ bundle check || bundle install; }", "bin/rails db:test:prepare && bin/rails test -v"],
  ],
  [
    "Composer",
    { "composer.json": '{"require-dev":{"phpunit/phpunit":"^10"}}', "phpunit.xml.dist": "" },
    [expect.stringMatching(/^composer install/), "vendor/bin/phpunit --log-junit vendor/junit.xml"],
  ],
  ["nothing that it knows", { "README.md": "" }, [undefined]],
])("finds the commands of %s", async (_name, files, commands) => {
  expect(await commandsFor(files)).toEqual(commands);
});

it("names a broken package.json", async () => {
  await expect(commandsFor({ "package.json": "{" })).rejects.toThrow("package.json is not a valid manifest");
});

it.each([
  [{ ANTHROPIC_API_KEY: "made-up" }, { api: "anthropic", apiKeyEnv: "ANTHROPIC_API_KEY" }],
  [{ ANTHROPIC_API_KEY: " ", OPENAI_API_KEY: "made-up" }, { api: "openai-responses" }],
  [
    { OPENAI_API_KEY: "made-up", OPENAI_BASE_URL: "http://localhost:1/v1", OPENAI_MODEL: "m" },
    { api: "openai-chat", baseUrl: "http://localhost:1/v1", models: ["m"] },
  ],
])("finds a provider in %j, and writes no key", async (env, provider) => {
  const text = await textFor({}, env);
  expect(parseConfig(text, "/n.toml").providers).toMatchObject([provider]);
  expect(text).not.toContain("made-up");
});

it("writes suggestions that are valid once switched on", async () => {
  const text = await textFor({ Makefile: "lint:" });
  const config = parseConfig(text.replace(/^# (?=\[|[\w.]+ = )/gm, ""), "/n.toml");
  expect(config).toMatchObject({
    limits: { dailyUsd: 5 },
    repos: [{ url: '/my "repo"', checks: { lint: { run: "make lint" } } }],
  });
});
