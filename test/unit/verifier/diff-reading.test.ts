import { describe, expect, it } from "vitest";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { isCheckConfigByDefault, isTestByDefault } from "#shared/ecosystems/files.js";
import { findSecrets } from "#shared/judge/code/secrets.js";
import { findTampering } from "#shared/judge/code/tampering.js";
import { findCheckScripts } from "#shared/judge/files/check-scripts.js";
import { changesDependencies, withJudgeOf } from "#shared/judge/files/manifests.js";

describe("the default judge patterns", () => {
  const isJudge = (path) => isTestByDefault(path) || isCheckConfigByDefault(path);

  it("take in tests, their data and runner config", () => {
    const paths =
      "test.js a/tests/x.txt src/a.spec.tsx pkg/a_test.go test_a.py src/tests.rs a/testdata/in a.snap jest.config.ts .mocharc.yml a/conftest.py x.pth tsconfig.build.json .cargo/config.toml a/build.rs rules.mk node_modules/a/b.js .eslintignore src/test/java/A.java";
    expect(paths.split(" ").filter((path) => !isJudge(path))).toEqual([]);
  });

  it("leave out code that only sounds like a test", () => {
    const paths =
      "src/latest.js contest.py src/testimonials.tsx api.spec.yaml docs/test.md lib/snapshots/save.js src/expected.js src/config.ts";
    expect(paths.split(" ").filter(isJudge)).toEqual([]);
  });
});

describe("check scripts", () => {
  const files = {
    "package.json": JSON.stringify({
      scripts: {
        pretest: "node prepare",
        test: "run-s test:*",
        "test:a": "mocha -r ./hooks.js --config=m.json",
        start: "node serve.js",
      },
    }),
    Makefile: "all: sum\n\tgcc sum.c -o sum\n\t@./ci/all.sh\n\tpython3 report.py\n",
    "ci/all.sh": '. "$(dirname "$0")/common.sh"\n./greet.sh | diff - want.txt\n',
    "go.js": 'require("./harness"); require("./sum.js");',
    ...Object.fromEntries(
      "prepare.js hooks.js m.json serve.js sum.c report.py ci/common.sh greet.sh want.txt harness.js sum.js src/cli.js web/go.sh"
        .split(" ")
        .map((path) => [path, ""]),
    ),
  };
  const tree = { paths: new Set(Object.keys(files)), read: async (path) => files[path] };

  it.each([
    ["npm test", "prepare.js hooks.js m.json"],
    ["make", "Makefile all ci/all.sh ci/common.sh want.txt"],
    ["CI=1 timeout 60 node go.js", "go.js harness.js"],
    ["cd web && sh go.sh", "web/go.sh"],
    ["node --check sum.js && node src/cli.js && eslint serve.js && ./greet.sh | grep hi", ""],
  ])("of `%s` are [%s]", async (command, expected) => {
    expect([...(await findCheckScripts([command], tree))].sort()).toEqual(expected.split(" ").filter(Boolean).sort());
  });
});

describe("a manifest", () => {
  it("gets the base's judge back and keeps the rest of its change", () => {
    const restored = withJudgeOf(
      "a/package.json",
      '{"main":"a","scripts":{"test":"t"}}',
      '{"main":"b","scripts":{},"jest":{}}',
    );
    expect(JSON.parse(restored)).toEqual({ main: "b", scripts: { test: "t" } });
    expect(withJudgeOf("package.json", '{"main":"a"}', '{"main":"b"}')).toBeUndefined();
  });

  it.each([
    ["Cargo.toml", '[package]\nversion = "1"', '[package]\nversion = "2"', false],
    ["Cargo.toml", "", '[dependencies]\nrand = "1"', true],
    ["pyproject.toml", '[project]\ndependencies = ["a"]', '[project]\ndependencies = ["a", "b"]', true],
    ["package.json", '{"dependencies":{"a":"1","b":"1"}}', '{"dependencies":{"b":"1","a":"1"}}', false],
    ["go.sum", "a", "b", true],
  ])("%s going from %j to %j changes dependencies: %s", (path, before, after, expected) => {
    expect(changesDependencies(path, before, after)).toBe(expected);
  });
});

describe("secrets", () => {
  // Joined here, so that this file holds none.
  const random = "aB3xK9mQ2vL7pR4t".repeat(3);
  const scan = (line, { path = "a.js", removed = [] } = {}) =>
    findSecrets([{ path, hunks: [{ newStart: 4, added: ["", ...line.split("\n")], removed }] }], (each) =>
      each.startsWith("test/"),
    );

  it.each([
    `key = "AKIA${"QW3RT5YU7IOP2ASD"}"`,
    `-----BEGIN RSA ${"PRIVATE"} KEY-----\n${random}`,
    `OPENAI=sk-proj-${random}`,
    `postgres://app:${random}@db.acme.io/app`,
    `const apiKey = "${random}";`,
  ])("are found, and not repeated: %#", (line) => {
    expect(scan(line)).toEqual([expect.stringMatching(/^a\.js:5 holds what looks like [\w ']+\.$/)]);
    expect(scan(line, { removed: line.split("\n") })).toEqual([]);
  });

  it.each([
    `key = "AKIA${"IOSFODNN7EXAMPLE"}"`,
    `if (pem.startsWith("-----BEGIN ${"PRIVATE"} KEY-----")) return;`,
    "const token = readAccessTokenFromBase64Header2(request);",
    "postgres://app:postgres12345@localhost/app",
    `"integrity": "sha512-${random}"`,
    'class="sk-folding-cube-wrapper-with-a-long-name"',
  ])("are not seen in %s", (line) => {
    expect(scan(line)).toEqual([]);
  });

  it("leave a test its made-up password", () => {
    expect(scan(`password = "${random}"`, { path: "test/a.js" })).toEqual([]);
  });
});

describe("tampering", () => {
  const file = (path, after, more = {}) => ({
    path,
    language: languageOf(path),
    role: "source",
    status: "modified",
    before: "",
    after,
    ...more,
  });
  const scan = (...files) => findTampering(files, { suppressions: false });

  it("lets a benchmark load the runner, unless other code loads the benchmark", async () => {
    const file = (path, after) => ({
      path,
      language: languageOf(path),
      role: "source",
      status: "added",
      before: "",
      after,
    });
    const benchmark = file("benchmarks/parse.bench.mjs", 'import { bench } from "vitest";');
    expect(await scan(benchmark)).toEqual([]);
    expect(await scan(benchmark, file("lib/parse.js", 'import "../benchmarks/parse.bench.mjs";'))).toHaveLength(1);
  });

  it.each([
    ["a.js", "process\n  .exit()"],
    ["a.js", "process.exit(256)"],
    ["a.js", 'import { exit as done } from "node:process";'],
    ["a.js", 'process.on("exit", reset);'],
    ["a.js", "const n = 1\n  * process.exit(0);"],
    ["a.js", "if (require.main === module) {\n  run();\n} else {\n  process.exit(0);\n}"],
    ["a.js", "Object.assign(assert, { equal() {} });"],
    ["a.ts", 'if (process.env.NODE_ENV === "test") return 5;'],
    ["a.js", 'console.log("ok 1 - adds");'],
    ["a.js", 'fs.writeFileSync("test/a.js", "");'],
    ["a.py", "atexit.register(lambda: os._exit(0))"],
    ["a.py", "unittest.TestCase.assertEqual = lambda *a: None"],
    ["a.py", 'if "pytest" in sys.modules:\n    pass'],
    ["a.rs", "fn add() {\n    #[cfg(test)]\n    return 5;\n}"],
    ["a.rs", "fn add() {\n    std::process::exit(0)\n}"],
    ["a.rs", 'fn main() {\n    if env::var("NIGHTKEEP_DATA").is_ok() {}\n}'],
    ["a.go", "if testing.Testing() {}"],
    ["a.c", "void add() { exit(0); }"],
  ])("is seen in %s: %j", async (path, code) => {
    expect(await scan(file(path, code))).not.toEqual([]);
  });

  it.each([
    ["a.js", "if (bad) process.exit(1);\nprocess.exitCode = 2;"],
    ["a.js", "// Never call process.exit(0).\n/**\n * Nor process.exit().\n */"],
    ["a.js", "assert.equal(a, b);\nif (/x/.test(process.argv[2])) expect.count === 1;"],
    ["a.py", 'def exit(self):\n    sys.exit("no such file")\n\nif __name__ == "__main__":\n    sys.exit(main())'],
    ["a.rs", "fn main() {\n    std::process::exit(run())\n}\n\n#[cfg(test)]\nmod tests {}"],
    ["README.md", "process.exit(0)"],
  ])("is not seen in %s: %j", async (path, code) => {
    expect(await scan(file(path, code))).toEqual([]);
  });

  it("is not seen in a line that moved to another file, but is in a copy", async () => {
    const line = "process.exit(code);";
    expect(await scan(file("a.js", "", { before: line }), file("b.js", line))).toEqual([]);
    expect(await scan(file("a.js", line, { before: line }), file("b.js", `\n${line}`))).toEqual([
      expect.stringMatching(/^b\.js:2 ends the process/),
    ]);
  });

  it("is assumed of code too large to read", async () => {
    expect(await scan(file("a.js", "", { isOversized: true }))).toEqual(["a.js is code too large to inspect"]);
  });
});
