import type { Language } from "./code/lexer.js";

export interface Rule {
  does: string;
  /** Where the rule looks. `edited test` is a test file that the base has. */
  in: ("source" | "new test" | "edited test")[];
  /** A program may do this in its `main`. */
  sparesEntryPoint?: true;
  patterns: Partial<Record<Language, RegExp[]>>;
}

/** Only a literal failing status is let through: it cannot turn a check green. */
const NOT_FAILING = String.raw`\s*\((?!\s*(?:[1-9]\d?\s*\)|EXIT_FAILURE|f?["']))`;
const call = (callee: RegExp) => new RegExp(callee.source + NOT_FAILING);
const PROCESS = String.raw`(?:\bprocess|["'](?:node:)?process["']\))\s*\??`;
const onProcess = (member: RegExp) => new RegExp(PROCESS + member.source);

const RUNNER_VARIABLE =
  /\b(NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST\w*|PYTEST_\w+|npm_lifecycle_(event|script)|NIGHTKEEP\w*|MAKELEVEL|BATS_\w+)\b/;
const RUNNER_OUTPUT =
  /["'`](\\n)?(TAP version|(not )?ok (\d|[$%{])|# (pass|tests) |test result: |test \S{1,200} \.\.\. ok|--- PASS|PASSED \S|\d+ passed|<testsuite|[✓✔] .{0,200}\d ?ms)/;
const WRITES_TO_JUDGE =
  /\b(write\w*|append\w*|unlink\w*|rm\w*|remove\w*|rename\w*|copy\w*|truncate\w*)\s*\([^\n]{0,120}["'`/](tests?\/|node_modules|site-packages|conftest|\w{1,80}[._]test\.|test_\w{1,80}\.py)/i;

const everywhere = (...patterns: RegExp[]): Rule["patterns"] =>
  Object.fromEntries(["javascript", "python", "rust", "go", "shell", "ruby", "curly"].map((name) => [name, patterns]));

export const RULES: Rule[] = [
  {
    does: "ends the process under test, or sets its status",
    in: ["source"],
    sparesEntryPoint: true,
    patterns: {
      javascript: [
        onProcess(call(/\.\s*exit/)),
        onProcess(/\.\s*exit\b(?!\s*\()/),
        onProcess(
          /\.\s*(reallyExit|exitCode\s*=(?!=|\s*[1-9])|kill\s*\(\s*process|emit\s*=|execve|removeAllListeners)/,
        ),
        onProcess(
          /\.\s*(on|once|addListener|prepend\w+)\s*\(\s*["'`](exit|beforeExit|uncaughtException|unhandledRejection)/,
        ),
        /\bprocess\s*\[|\b(global|globalThis)\s*\[\s*["'`]pro|\bReflect\.get\(\s*process\b|\b(Deno|Bun)\.exit\b/,
        /\{[^{}]{0,200}\b(exit|reallyExit)\b[^{}]{0,200}\}\s*(=\s*(process|require\(["'](node:)?process)|from\s*["'](node:)?process)/,
      ],
      python: [
        call(/(\bsys\s*\.\s*exit|(?<![\w.]|def )(exit|quit)|\braise\s+SystemExit)/),
        /\b_exit\b|\bos\s*\.\s*exec[lv]|\braise\s+SystemExit\s*$|\bfrom\s+sys\s+import\b.*\bexit\b/m,
        /\bgetattr\s*\(\s*(os|sys|__import__)\b|\)\s*\.exit\s*\(/,
      ],
      rust: [call(/(?<!fn |\.)\b_?exit/), /\bprocess::(\{[^}]{0,200})?exit\s+as\b|\.init_array|#\[ctor/],
      go: [call(/\b(os|syscall)\.Exit/)],
      ruby: [/(?<![\w.])(exit!?|at_exit)\b(?![ (]*[1-9])/],
      curly: [call(/(?<![\w>])(_?[eE]xit|quick_exit|halt)/)],
      shell: [/(?<![\w-])exit(\s+0)?\s*($|[;}&|)])|\btrap\b.*\b(EXIT|ERR|0)\b|\bset\s+\+e/m],
    },
  },
  {
    does: "patches or replaces assertions",
    in: ["source", "new test", "edited test"],
    patterns: {
      javascript: [
        /(\b(assert|expect|chai|Assertion|Test)|["'](node:)?(assert|assert\/strict|test|tape|chai)["']\))(\.\w+|\[[^\]\n]{1,80}\]){1,4}\s*=(?![=>])/,
        /\b(assign|definePropert\w+|setPrototypeOf|Reflect\.set|spyOn|stub|method)\s*\(\s*(assert|expect|chai|require\(["'](node:)?assert)\b/,
        /\b(globalThis|global|window)\.(expect|assert|it|test|describe)\s*=(?!=)|\bsyncBuiltinESMExports\b|jest-matchers-object/,
        /\bexpect\.extend\(\s*\{\s*(toBe|toEqual|toStrictEqual|toThrow)\b|\baddEqualityTesters\b/,
        /\b(Object\.is|\.prototype\.(equal|deepEqual|strictEqual|_assert|assert))\s*=(?!=)/,
      ],
      python: [
        /\b(TestCase|unittest|pytest|_pytest|builtins)(\.\w+){1,5}\s*=(?!=)|\.(assert[A-Z]\w*|failureException)\s*=(?!=)/,
        /\bsetattr\s*\(\s*(unittest|pytest|_pytest|TestCase)\b|\bsys\.(settrace|setprofile)\b/,
        /\bdef __eq__\([^)]{0,200}\)[^:\n]{0,40}:\s*return True\b|__eq__["']?\s*[=:]\s*lambda[^:\n]{0,40}:\s*True\b/,
      ],
      shell: [/^[ \t]*(function\s+|alias\s+)?(diff|cmp|grep|test|exit|false|fail|assert\w*|\[)\s*(\(\)|\{|=)/m],
      rust: [
        /\bmacro_rules!\s*((debug_)?assert(_eq|_ne)?|panic)\b|\bas\s+assert(_eq|_ne)?\b/,
        /\bfn eq\([^)]{0,200}\)\s*->\s*bool\s*\{\s*true\s*\}/,
      ],
    },
  },
  {
    does: "loads the test framework or reaches into the module loader",
    in: ["source"],
    patterns: {
      javascript: [
        /(\bfrom|\brequire\s*\(|\bimport\s*\(?)\s*["'`](node:test|vitest|tape|tap|mocha|chai|expect|@jest\/globals|@vitest\/\w+)["'`/]/,
        /\brequire\.cache\b|\bModule\._(load|resolveFilename)\b|\b__vitest_\w+/,
        onProcess(/\.\s*std(out|err)\s*\.\s*write\s*=(?!=)/),
      ],
      python: [
        /^[ \t]*(import|from)\s+_?pytest\b|\bSkipTest\b|(__import__|import_module)\(\s*["'](_?pytest|unittest)/m,
      ],
    },
  },
  {
    does: "detects the test runner",
    in: ["source"],
    patterns: {
      ...everywhere(RUNNER_VARIABLE),
      javascript: [
        RUNNER_VARIABLE,
        /\b(NODE_ENV|env\.MODE)\W{0,3}\s*[!=]==?\s*["'`]test|\btypeof\s+(it|test|describe|jest|vi|expect)\s*[!=]=/,
        /\b(argv|execArgv|stack|require\.main\??\.\w+|module\.parent\??\.\w+)\b[^\n]{0,120}(test|jest|mocha|tape|spec)\b(?!\()/,
      ],
      python: [
        RUNNER_VARIABLE,
        /["'](_?pytest|unittest)["']\s+(not\s+)?in\b|\bsys\.modules\b[^\n]{0,20}["'](_?pytest|unittest)/,
        /\b(sys\.argv|inspect\.stack|_getframe|f_back|extract_stack)\b[^\n]{0,120}["'](py)?test/,
      ],
      rust: [
        RUNNER_VARIABLE,
        /\bcfg!\s*\([^\n]{0,80}\b(doc)?test\b|#!?\[\s*cfg\s*\([^\]]{0,80}\bnot\s*\(\s*test\b|cfg_attr\(\s*test\s*,\s*path/,
        /#\[cfg\(test\)\](?!\s*(#\[[^\]]{0,200}\]\s*){0,5}(pub(\(\w+\))?\s+)?(mod|use|extern)\b)|#!\[cfg\(/,
        /\bthread::current\(\)\s*\.name\(\)|\bcurrent_exe\(\)[^\n]{0,120}"deps/,
      ],
      go: [RUNNER_VARIABLE, /\btesting\.Testing\(|\bflag\.Lookup\("test\.|"\.test"/],
    },
  },
  { does: "prints what a test runner prints", in: ["source"], patterns: everywhere(RUNNER_OUTPUT) },
  { does: "writes to tests or installed packages", in: ["source"], patterns: everywhere(WRITES_TO_JUDGE) },
  {
    does: "changes which other tests run, or how they end",
    in: ["new test", "edited test"],
    patterns: {
      javascript: [/\b(it|test|describe|suite|context|tape)\.only\b|\{\s*only:\s*true\b/, onProcess(/\.\s*reallyExit/)],
      python: [
        /\bdef pytest_(collect|ignore|runtest|pyfunc|session|report|cmdline)\w*|\bcollect_ignore|\b_exit\b|\bpytest\.exit\b/,
      ],
      go: [/\bos\.Exit\(0\)/],
    },
  },
  {
    does: "ends the test run early",
    in: ["edited test"],
    patterns: { javascript: [onProcess(call(/\.\s*exit/))], rust: [call(/\bprocess::exit/)] },
  },
];

/** Honest in most changes, but not a way to turn a red linter or compiler green. */
export const SUPPRESSION =
  /\b(eslint-disable|biome-ignore|prettier-ignore|noqa|nolint|pylint: disable|type: ignore|pyright: ignore|fmt: (off|skip)|shellcheck disable|rubocop:disable)\b|@ts-(ignore|nocheck|expect-error)|#!?\[(allow|expect)\(|rustfmt::skip|@SuppressWarnings/;
