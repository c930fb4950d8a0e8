import { countsIn, type Runner, type TestReport, type TestStatus } from "./ecosystem.js";
import { nodeReport } from "./report-formats.js";

const MARKS: Record<string, TestStatus> = {
  "✔": "passed",
  "✓": "passed",
  "✖": "failed",
  "✕": "failed",
  "×": "failed",
};

const statusOf = (mark: string): TestStatus => MARKS[mark] ?? "skipped";

/** The `spec` reporter of node:test, its default from Node 23. */
function readNodeSpec(lines: string[]): TestReport[] {
  if (!lines.some((line) => /^ℹ tests \d+$/.test(line))) return [];
  const reports: TestReport[] = [];
  const suites: string[] = [];
  let inRecap = false;
  for (const line of lines) {
    if (line === "✖ failing tests:") inRecap = true;
    const match = /^( *)([▶✔✖﹣⚠]) (.*?)( \([\d.]+ms\))?( # .*)?$/.exec(line);
    if (!match || inRecap) continue;
    const [, indent = "", mark = "", name = "", duration, directive] = match;
    const depth = indent.length >> 1;
    const closesSuite = suites[depth] === name;
    suites.splice(depth);
    if (mark === "▶" && !duration) suites.push(name);
    else if (!closesSuite && duration) {
      reports.push(nodeReport([...suites, name].join(" > "), directive ? "skipped" : statusOf(mark)));
    }
  }
  return [...reports, ...countsIn("")];
}

/** Names come from the verbose reporter. The default one names passing tests only here and there, so it is counted. */
function readVitest(lines: string[]): TestReport[] {
  if (!lines.some((line) => /^ *Test Files {2}/.test(line))) return [];
  const named = lines.flatMap((line): TestReport[] => {
    const [, mark, name] = /^ ([✓×↓□]) (.+ > .+)$/.exec(line) ?? [];
    if (!mark || !name) return [];
    return [
      { name: name.replace(/( \d+ms| \(re(try|peat) x\d+\)| \d+ MB heap used){1,4}$/, ""), status: statusOf(mark) },
    ];
  });
  if (named.length === 0) return lines.filter((line) => /^ +Tests {2}/.test(line)).flatMap(countsIn);
  const unloaded = lines.flatMap((line) => /^ FAIL {2}(\S+) \[ \1 \]$/.exec(line)?.[1] ?? []);
  return named.concat(unloaded.map((name) => ({ name, status: "broken" })));
}

function readJest(lines: string[]): TestReport[] {
  const summaries = lines.filter((line) => /^Tests: +.*\d+ total$/.test(line));
  if (summaries.length === 0) return [];
  const named: TestReport[] = [];
  let file = "";
  for (const line of lines) {
    file = /^ ?(?:PASS|FAIL) +(.+?)(?: \([\d.]+ m?s\))?$/.exec(line)?.[1] ?? file;
    const [, mark, name] = /^ +([✓✕]) (.+?)(?: \(\d+ ?ms\))?$/.exec(line) ?? [];
    if (mark) named.push({ name: `${file} > ${name}`, status: statusOf(mark) });
  }
  return named.length > 0 ? named : summaries.flatMap(countsIn);
}

/** Suite titles look like anything else that a test prints, so a test goes by its own title. */
function readMocha(lines: string[]): TestReport[] {
  if (!lines.some((line) => /^ {2}\d+ passing \(/.test(line))) return [];
  const named: TestReport[] = [];
  const counted: TestReport[] = [];
  let failures = 0;
  let recapLeft = 0;
  for (const line of lines) {
    const [, count, word] = /^ {2}(\d+) (passing|failing)\b/.exec(line) ?? [];
    if (count) counted.push({ name: null, status: word === "passing" ? "passed" : "failed", count: Number(count) });
    if (word === "failing") [recapLeft, failures] = [Number(count), 0];
    const [, passed] = /^ +[✓✔] (.+?)(?: \(\d+ms\))?$/.exec(line) ?? [];
    if (passed) named.push({ name: passed, status: "passed" });
    const [, number, failed] = /^ +(\d+)\) (.+)$/.exec(line) ?? [];
    if (failed && recapLeft > 0) recapLeft--;
    else if (failed && Number(number) === failures + 1) {
      failures++;
      named.push({ name: failed, status: /^"(before|after) (all|each)" hook/.test(failed) ? "broken" : "failed" });
    }
  }
  return named.length > 0 ? named : counted;
}

export const NODE_RUNNERS: Runner[] = [
  {
    read: readNodeSpec,
    passing: /[✓✔] .*/,
    prints: /[✓✔] .{0,200}\d ?ms/,
    variables: /NODE_TEST_CONTEXT|npm_lifecycle_(event|script)/,
    declares: /["']node:test["'][\s\S]*\b(test|it)\(/,
  },
  {
    read: readVitest,
    variables: /VITEST\w*/,
    filePrefix: /^\S+\.[cm]?[jt]sx? > /,
    declares: /["']vitest["'][\s\S]*\b(test|it)\(/,
  },
  { read: readJest, variables: /JEST_WORKER_ID/ },
  { read: readMocha },
];

/**
 * Loaded into Node, this turns on the verbose reporter of Vitest or Jest, which have no variable for it.
 * It stands back if the project chose its own reporters, and unloads itself for whatever the runner starts.
 */
const NODE_PRELOAD = String.raw`
const fs = require("fs");
const args = process.argv;
const runner = (/\/(vitest|jest)(\.m?js)?$/.exec(args[1] || "") || [])[1];
if (runner) {
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace("--require " + __filename, "");
  const configs = fs.readdirSync(".").filter((name) => /^vite(st)?\.config\./.test(name));
  const hasOwnWay =
    args.some((arg) => /^(--reporter.*|--json|--verbose|list|bench|init)$/.test(arg)) ||
    configs.some((name) => /\breporters\b/.test(fs.readFileSync(name, "utf8")));
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  if (!hasOwnWay) args.splice(end, 0, runner === "jest" ? "--verbose" : "--reporter=verbose");
}`;

export const ASK_FOR_NAMES = `
if [ -e node_modules/.bin/vitest ] || [ -e node_modules/.bin/jest ] || [ -e pnpm-workspace.yaml ]; then
  cat > /tmp/.name-tests.cjs <<'END' && export NODE_OPTIONS="--require /tmp/.name-tests.cjs $NODE_OPTIONS"
${NODE_PRELOAD}
END
fi`;
