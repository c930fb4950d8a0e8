// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the expressions of a workflow
import { expect, it } from "vitest";
import { stringify } from "yaml";
import { configText } from "#services/cli/init/config-text.js";
import { parseConfig } from "#shared/config/load.js";
import { detectCommands } from "#shared/detect/detect.js";

async function detect(files, missing = []) {
  const commands = await detectCommands(
    { paths: Object.keys(files), read: async (path) => files[path] ?? "" },
    (program) => !missing.includes(program),
  );
  const text = configText({ url: "/app", skillsFolder: "s", commands });
  return { ...parseConfig(text, "/n.toml").repos[0], text, notes: commands.notes.join("\n") };
}

const job = (runs, more = {}) => ({
  "runs-on": "ubuntu-latest",
  steps: runs.map((run) => (typeof run === "string" ? { run } : run)),
  ...more,
});
const workflow = (jobs, folder = "github") => ({ [`.${folder}/workflows/ci.yml`]: stringify({ on: ["push"], jobs }) });
const npm = (scripts, more = {}) => ({ "package.json": JSON.stringify({ scripts, ...more }), "package-lock.json": "" });
const PYTHON = { "pyproject.toml": "[project]\nname = 'a'", "tests/test_a.py": "" };

it.each(["github", "gitea", "forgejo"])(
  "takes the commands of a %s workflow, and says so on each line",
  async (folder) => {
    const runs = [
      "sudo apt-get update",
      "npm ci --legacy-peer-deps",
      "cp .env.example .env",
      "npm run build:lib",
      "npm run test:unit | tee log",
      "npx codecov",
    ];
    const files = { ...npm({ test: "node demo.js", "build:lib": "tsc", "test:unit": "mocha" }), ".env.example": "" };
    const repo = await detect({ ...files, ...workflow({ unit: job(runs) }, folder) });
    expect(repo).toMatchObject({
      setup: "npm ci --legacy-peer-deps && cp .env.example .env",
      setupHosts: ["registries"],
      checks: { compile: { run: "npm run build:lib" }, test: { run: "npm run test:unit" } },
    });
    expect(repo.text).toMatch(new RegExp(`^test = .*# from .${folder}/workflows/ci.yml, job unit$`, "m"));
    expect(repo.text).toMatch(/^env.CI = .*# from package.json$/m);
  },
);

it("takes the usual job on Linux, with its matrix filled in", async () => {
  const jobs = {
    lint: job(["cargo fmt --check"]),
    nightly: job(["cargo test --features simd"]),
    test: job(
      [
        { run: "cargo test --features ${{ matrix.features }} --verbose" },
        { if: "matrix.os == 'macos-14'", run: "cargo test --features mac" },
        "cargo test --features ${{ secrets.X }}",
        "cargo test --features flaky || true",
      ],
      {
        "runs-on": "${{ matrix.os }}",
        strategy: {
          matrix: { os: ["windows-2022", "ubuntu-24.04"], include: [{ os: "ubuntu-24.04", features: "unix" }] },
        },
        env: { RUSTFLAGS: "-D warnings", MODE: "${{ runner.os }}" },
      },
    ),
  };
  const { checks, env } = await detect({ "Cargo.toml": "", ...workflow(jobs) });
  expect(checks).toEqual({
    compile: { run: "cargo build" },
    test: { run: "cargo test --no-fail-fast --features unix" },
    format: { run: "cargo fmt --all -- --check", fix: "cargo fmt --all" },
  });
  expect(env).toEqual({ MODE: "Linux" });
});

it("takes services, their variables and the migration before the tests", async () => {
  const services = {
    db: { image: "postgres:16-alpine", env: { POSTGRES_USER: "shop", POSTGRES_DB: "shop_test" }, ports: ["5433:5432"] },
    redis: { image: "redis" },
    search: { image: "elasticsearch:8" },
  };
  const env = { DATABASE_URL: "postgres://shop@localhost:5433/shop_test", KEY: "${{ secrets.KEY }}" };
  const runs = [
    "python -m pip install --upgrade pip\nif [ -f dev.txt ]; then pip install -r dev.txt; fi\npip install '.[pg]' pytest-cov",
    "alembic upgrade head",
    "pytest --cov shop -n auto tests/",
  ];
  const repo = await detect({ ...PYTHON, "dev.txt": "", ...workflow({ test: job(runs, { services, env }) }) });
  expect(repo).toMatchObject({
    setup: "python3 -m venv .venv && .venv/bin/pip install -r dev.txt -e '.[pg]' pytest-cov pytest",
    services: [
      { kind: "postgres", name: "db", port: 5433, user: "shop", database: "shop_test" },
      { kind: "redis", port: 6379 },
    ],
    checks: { test: { run: ". .venv/bin/activate && alembic upgrade head && python -m pytest tests/ -v" } },
  });
  expect(repo.env).toEqual({ DATABASE_URL: env.DATABASE_URL });
  expect(repo.notes).toContain("CI starts search");
});

it.each([
  [{ uses: "someone/setup-postgres@v1" }, "postgres"],
  ["sudo apt-get install -y redis-server", "redis"],
  ["docker run -d -p 5432:5432 postgres:16", "postgres"],
  ["docker compose up -d cache", "redis"],
])("sees a service that CI starts with %j", async (step, kind) => {
  const compose = stringify({ services: { cache: { image: "valkey/valkey:8" }, db: { image: "postgres" } } });
  const { services } = await detect({
    "go.mod": "",
    "compose.yaml": compose,
    ...workflow({ test: job([step, "go test ./..."]) }),
  });
  expect(services).toMatchObject([{ kind }]);
});

it("reads GitLab's defaults, `extends`, references and includes", async () => {
  const main = `
include: [{ local: /ci/base.yml }]
variables: { POSTGRES_DB: app, TAGS: db }
.prepare: { script: [cd api] }
deploy: { when: manual, script: [go test -tags live ./...] }
unit:
  extends: .with-db
  script:
    - !reference [.prepare, script]
    - go test -race -tags $TAGS -coverprofile=out ./...`;
  const repo = await detect({
    ".gitlab-ci.yml": main,
    "ci/base.yml": ".with-db: { services: [postgres:15] }",
    "api/go.mod": "",
  });
  expect(repo).toMatchObject({
    setup: "(cd api && go mod download)",
    services: [{ name: "postgres", database: "app" }],
    checks: { test: { run: "cd api && go test -v -tags db ./..." } },
  });
});

it("follows a matrix of folders and the repo's own action, and leaves out what CI does not test", async () => {
  const action = stringify({
    inputs: { script: { default: "test" } },
    runs: { steps: [{ run: "npm run ${{ inputs.script }}", "working-directory": "${{ matrix.app }}" }] },
  });
  const jobs = {
    root: job(["go test ./..."]),
    apps: job([{ uses: "./.github/actions/test" }], { strategy: { matrix: { app: ["apps/shop/web"] } } }),
  };
  const manifest = '{"scripts":{"test":"mocha"}}';
  const repo = await detect({
    "go.mod": "",
    "apps/shop/web/package.json": manifest,
    "bindings/package.json": manifest,
    ".github/actions/test/action.yml": action,
    ...workflow(jobs),
  });
  expect(Object.keys(repo.checks)).toEqual(["compile", "test", "lint", "format", "apps-shop-web-test"]);
  expect(repo.notes).toContain("bindings/package.json is left out");
});

it.each([
  ["a target", { "go.mod": "", Makefile: "test: gen\n\tgo test ./...\ngen:\n\ttrue" }, "make test", "make test"],
  [
    "a target that downloads",
    { "go.mod": "", Makefile: "test: tools\n\tgo test ./...\ntools:\n\tgo install x@1" },
    "make test",
    "go test -v ./...",
  ],
  ["a script", { "ci/run-tests.sh": "bats ." }, "./ci/run-tests.sh", "bash ./ci/run-tests.sh"],
  ["a runner of no known kind", { "mix.exs": "" }, "mix test", "mix test"],
])("runs %s of CI's only if a sandbox can", async (_name, files, run, wanted) => {
  expect((await detect({ ...files, ...workflow({ test: job([run]) }) })).checks.test.run).toBe(wanted);
});

it.each([
  [
    npm({ lint: "eslint .", format: "prettier --write ." }),
    {
      lint: { run: "npm run lint", fix: "npm run lint -- --fix" },
      format: { run: "npx prettier --check .", fix: "npm run format" },
    },
  ],
  [
    npm({ lint: "eslint --fix src", "fmt:check": "dprint check", fmt: "dprint fmt" }),
    { lint: { run: "npx eslint src", fix: "npm run lint" }, format: { run: "npm run fmt:check", fix: "npm run fmt" } },
  ],
  [npm({ format: "own-formatter" }), {}],
  [
    { Gemfile: 'gem "rubocop"', ".rubocop.yml": "" },
    { lint: { run: "bundle exec rubocop", fix: "bundle exec rubocop -a" } },
  ],
])("turns on the linters of %j", async (files, checks) => {
  expect((await detect(files)).checks).toEqual(checks);
});

it("installs the repo's own version of a linter, and a package manager that the machine lacks", async () => {
  const hooks = "repos:\n  - repo: x\n    rev: v0.6.1\n    hooks:\n      - id: ruff\n      - id: ruff-format";
  const python = await detect({ ...PYTHON, "poetry.lock": "", ".pre-commit-config.yaml": hooks }, ["poetry"]);
  expect(python.setup).toBe(
    "python3 -m venv ~/.tools && ~/.tools/bin/pip install poetry ruff==0.6.1 && python3 -m venv .venv && ~/.tools/bin/poetry install",
  );
  expect(python.checks.format).toEqual({
    run: "~/.tools/bin/ruff format --check .",
    fix: "~/.tools/bin/ruff format .",
  });
  const node = await detect({ "package.json": '{"packageManager":"pnpm@9.1.0+sha512.abc"}', "pnpm-lock.yaml": "" }, [
    "pnpm",
  ]);
  expect(node.setup).toBe("npm install --global --prefix ~/.local pnpm@9.1.0 && pnpm install --frozen-lockfile");
});

it("lists the hosts that a lock file names, but never this machine", async () => {
  const hosts = ["registry.npmjs.org", "npm.example.com:4873", "codeload.github.com", "localhost:4222", "10.0.0.1"];
  const lock = hosts.map((host) => `"resolved": "https://${host}/a.tgz"`).join("\n");
  expect((await detect({ ...npm({}), "package-lock.json": lock })).setupHosts).toEqual([
    "registries",
    "npm.example.com:4873",
    "github",
  ]);
});

it("keeps a job's name inside its comment, and passes over a workflow that cannot be read", async () => {
  const files = {
    "go.mod": "",
    ".github/workflows/a.yml": "jobs: [",
    ...workflow({ 'test\nprotect = "x"': job(["go test ./..."]) }),
  };
  expect(await detect(files)).toMatchObject({ protect: [], text: expect.stringContaining('job test protect = "x"') });
});

const matrixOf = (run, values) => ({ test: job([run], { strategy: { matrix: { part: values } } }) });
const SCRIPTS = npm({ test: "mocha", "test:unit": "mocha u", "test:api": "mocha a", "test:spelling": "cspell" });

it.each([
  [
    "two jobs",
    SCRIPTS,
    { unit: job(["npm run test:unit"]), api: job(["npm run test:api"]) },
    "npm run test:unit && npm run test:api",
  ],
  [
    "a job that tests something else",
    SCRIPTS,
    { spelling: job(["npm run test:spelling"]), build: job(["npm test"]) },
    "npm test",
  ],
  ["shards", SCRIPTS, matrixOf("npm test -- --shard=${{ matrix.part }}/2", [1, 2]), "npm test"],
  ["changed files", SCRIPTS, { test: job(["npx jest --changedSince=main", "npm test -- $files"]) }, "npm test"],
  [
    "an audit",
    npm({ pretest: "tsc", test: "tape", posttest: "npm audit" }),
    {},
    "npm run pretest && npm test --ignore-scripts",
  ],
  ["modules", { "pom.xml": "" }, matrixOf("mvn verify -pl ${{ matrix.part }}", ["core", "web"]), "mvn -B -o -fae test"],
  ["many packages", { "go.mod": "" }, matrixOf("go test ./${{ matrix.part }}/...", [..."abcd"]), "go test -v ./..."],
  [
    "nextest",
    { "Cargo.toml": "" },
    { test: job(["cargo nextest run --profile ci", "cargo test --doc"]) },
    "cargo test --no-fail-fast && cargo test --no-fail-fast --doc",
  ],
  ["a version", PYTHON, { test: job(["pytest --version", "tox"]) }, "python3 -m pytest -v"],
  [
    "plain functions beside unittest",
    { "tests/test_a.py": "import unittest", "tests/test_b.py": "def test_b(): 1" },
    {},
    "python3 -m pytest -v",
  ],
])("runs all the tests where CI has %s", async (_name, files, jobs, wanted) => {
  expect((await detect({ ...files, ...workflow(jobs) })).checks.test.run).toEqual(wanted);
});

it("checks a Go module inside another, and a workspace's member that CI tests by itself", async () => {
  expect((await detect({ "go.mod": "", "sdk/go.mod": "", "sdk/a_test.go": "" })).checks).toHaveProperty("sdk-test");
  const jobs = { test: job(["npm ci", "npm test", { run: "npm test", "working-directory": "packages/a" }]) };
  const files = {
    ...npm({ test: "mocha" }, { workspaces: ["packages/*"] }),
    "packages/a/package.json": '{"scripts":{"test":"mocha"},"dependencies":{"b":"1"}}',
  };
  expect(await detect({ ...files, ...workflow(jobs) })).toMatchObject({
    setup: "npm ci",
    checks: { "packages-a-test": { run: "cd packages/a && npm test" } },
  });
});

it("gives a variable the port that a service is published on", async () => {
  const more = {
    services: { redis: { image: "redis", ports: ["6380:6379"] } },
    env: { PORT: "${{ job.services.redis.ports[6379] }}" },
  };
  expect(await detect({ "go.mod": "", ...workflow({ test: job(["go test"], more) }) })).toMatchObject({
    services: [{ port: 6380 }],
    env: { PORT: "6380" },
  });
});

it("reads a long list of pytest's options", async () => {
  const options = `[tool:pytest]\naddopts =\n${"        --strict\n".repeat(60)}`;
  expect((await detect({ "setup.py": "", "setup.cfg": options, "tests/test_a.py": "" })).setup).toMatch(/ pytest$/);
});

it.each([".github/workflows/ci.yml", ".gitlab-ci.yml"])("says that it could not read %s", async (path) => {
  const repo = await detect({ "go.mod": "", [path]: "jobs:\n\ttest: {}\n" });
  expect(repo.notes).toBe(`${path} is not valid YAML, so nothing was taken from it.`);
});

it("gives bash what CI would run with bash, and sh could not", async () => {
  const steps = ["scripts/generate.sh", "./prepare.sh", "npm run unit -- test/{a,b}.js"];
  const scripts = { "scripts/generate.sh": "touch a.{x,y}\n", "prepare.sh": "#!/bin/sh\ntouch b\n" };
  const repo = await detect({ ...npm({ unit: "mocha" }), ...scripts, ...workflow({ test: job(steps) }) });
  expect(repo.setup).toBe("npm ci && bash scripts/generate.sh && ./prepare.sh");
  expect(repo.checks.test.run).toBe("bash -c 'npm run unit -- test/{a,b}.js'");
});
