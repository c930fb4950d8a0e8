import { countsIn, type Runner, type TestReport, type TestStatus } from "./ecosystem.js";
import { nodeReport } from "./tap.js";

export { ASK_FOR_NAMES } from "./node-preload.js";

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
  const failures = new Set<string>();
  let inRecap = false;
  for (const [index, line] of lines.entries()) {
    if (line === "✖ failing tests:") inRecap = true;
    const match = /^( *)([▶✔✖﹣⚠]) (.*?)( \([\d.]+ms\))?( # .*)?$/.exec(line);
    if (!match || line === "✖ failing tests:") continue;
    const [, indent = "", mark = "", name = "", duration, directive] = match;
    // Nothing marks the end of the recap, and another run may follow it. It may quote other output, indented.
    const isRepeat = indent !== "" || lines[index - 1]?.startsWith("test at ") || (mark === "✖" && failures.has(name));
    if (inRecap && isRepeat) {
      failures.delete(name);
      continue;
    }
    inRecap = false;
    if (mark === "✖") failures.add(name);
    const depth = indent.length >> 1;
    const closesSuite = suites[depth] === name;
    suites.splice(depth);
    if (mark === "▶" && !duration) suites.push(name);
    // A parent that throws before its first child looks like a plain test, so it must be seen to pass.
    else if (duration && (!closesSuite || mark === "✔")) {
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

const JEST_FILE_COSTS = / \(([\d.]+ ?m?s|([\d.]+ ?m?s, )?\d+ MB heap size)\)$/;

function readJest(lines: string[]): TestReport[] {
  const summaries = lines.filter((line) => /^Tests: +.*\d+ total$/.test(line));
  if (summaries.length === 0) return [];
  const named: TestReport[] = [];
  let file = "";
  for (const line of lines) {
    file = /^ ?(?:PASS|FAIL) +(\S.*)$/.exec(line)?.[1]?.replace(JEST_FILE_COSTS, "") ?? file;
    const [, mark, name] = /^ +([✓✕]|○ skipped) (.+?)(?: \(\d+ ?ms\))?$/.exec(line) ?? [];
    if (mark) named.push({ name: `${file} > ${name}`, status: statusOf(mark) });
  }
  return named.length > 0 ? named : summaries.flatMap(countsIn);
}

const MOCHA_STAND_IN = /^("(before|after) (all|each)" hook|Uncaught error outside test suite)/;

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
      // A test that calls `done` twice, or throws after it, passes and then fails.
      if (named.at(-1)?.name === failed && named.at(-1)?.status === "passed") named.pop();
      named.push({ name: failed, status: MOCHA_STAND_IN.test(failed) ? "broken" : "failed" });
    }
  }
  return named.length > 0 ? named : counted;
}

const AVA_END = /^ {2}\d+ (tests? (passed|failed|skipped)|hooks? failed|uncaught exceptions?)$/;
const AVA_HOOK = /^(before|after)(Each)?(\.always)? hook\b/;
const MAX_WORDS_IN_A_TITLE = 64;

/** AVA puts the file before a title only if there are several, so that a new file would rename every test. */
const avaTitle = (text: string) => text.split(" › ").at(-1) ?? text;

function readAva(lines: string[]): TestReport[] {
  if (!lines.includes("  ─") || !lines.some((line) => AVA_END.test(line))) return [];
  const recap = new Set(lines.slice(lines.indexOf("  ─")));
  // The error follows the title with nothing between them. The recap has the title alone.
  function titleIn(text: string): string | undefined {
    const words = text.split(" ", MAX_WORDS_IN_A_TITLE);
    while (words.length > 0 && !recap.has(`  ${words.join(" ")}`)) words.pop();
    return words.length > 0 ? avaTitle(words.join(" ")) : undefined;
  }
  const reports: TestReport[] = [];
  let unknownHooks = 0;
  for (const line of lines) {
    const [, mark, tag, text = ""] = /^ {2}([✔✘✖◌-]) (\[(?:fail|expected fail|skip|todo)\]:? )?(.+)$/.exec(line) ?? [];
    const failed = mark === "✘" || mark === "✖" ? titleIn(text) : undefined;
    if (failed) {
      const isHook = AVA_HOOK.test(failed);
      if (isHook) unknownHooks--;
      reports.push({ name: failed, status: isHook ? "broken" : "failed" });
    } else if (mark === "◌") reports.push({ name: avaTitle(text), status: "failed" });
    else if (mark === "✔" || (mark === "-" && tag)) {
      const name = avaTitle(text).replace(/ \((\d+m )?[\d.]+m?s\)$/, "");
      reports.push({ name, status: tag ? "skipped" : "passed" });
    }
    const file = /^ {2}Uncaught exception in (\S+)$/.exec(line)?.[1];
    if (file) reports.push({ name: file, status: "broken" });
    unknownHooks += Number(/^ {2}(\d+) hooks? failed$/.exec(line)?.[1] ?? 0);
  }
  // A hook with a title of its own cannot be told from a test, and is not named when it passes.
  return reports.map((each) => (unknownHooks > 0 && each.status === "failed" ? { ...each, status: "broken" } : each));
}

const BUN_MARKS: Record<string, TestStatus> = { "(pass)": "passed", "✓": "passed", "(fail)": "failed", "✗": "failed" };

function readBun(lines: string[]): TestReport[] {
  if (!lines.some((line) => /^bun test v\d/.test(line))) return [];
  const named: TestReport[] = [];
  const counted: TestReport[] = [];
  let file = "";
  for (const line of lines) {
    file = /^(?:::group::)?(\S.*\.[cm]?[jt]sx?):$/.exec(line)?.[1] ?? file;
    // A long run ends with its skipped and failed tests once more.
    if (/^\d+ tests? (skipped|todo|failed):$/.test(line)) file = "";
    const [, count, word] = /^ +(\d+) (pass|fail)$/.exec(line) ?? [];
    if (count) counted.push({ name: null, status: word === "pass" ? "passed" : "failed", count: Number(count) });
    if (!file) continue;
    if (line === "# Unhandled error between tests") named.push({ name: file, status: "broken" });
    const [, mark, text] = /^(\((?:pass|fail|skip|todo)\)|[✓✗»✎]) (.+)$/.exec(line) ?? [];
    if (!mark || !text) continue;
    const title = text.replace(/ \[[\d.]+m?s\]$/, "").replace(/ \((attempt|run) \d+\)$/, "");
    const status = BUN_MARKS[mark] ?? "skipped";
    const isHook = status === "failed" && /(^| > )(\(unnamed\)|(before|after)(All|Each))$/.test(title);
    named.push({ name: `${file} > ${title}`, status: isHook ? "broken" : status });
  }
  const hasPasses = (reports: TestReport[]) => reports.some(({ status, count }) => status === "passed" && count !== 0);
  return hasPasses(counted) && !hasPasses(named) ? counted : named;
}

/** The preload makes uvu write TAP. Where that did not reach it, there are only its totals. */
function readUvu(lines: string[]): TestReport[] {
  if (lines.some((line) => /^(not )?ok \d/.test(line))) return [];
  return lines.flatMap((line, index) => {
    const total = /^ {2}Total: {5}(\d+)$/.exec(line)?.[1];
    const passed = total && /^ {2}Passed: {4}(\d+)$/.exec(lines[index + 1] ?? "")?.[1];
    return passed ? countsIn(`${passed} passed, ${Math.max(0, Number(total) - Number(passed))} failed`) : [];
  });
}

export const NODE_RUNNERS: Runner[] = [
  {
    read: readNodeSpec,
    passing: /[✓✔] .*/,
    prints: /[✓✔] .{0,200}\d ?ms/,
    variables: /NODE_TEST_CONTEXT|UVU_(DEFER|QUEUE|INDEX)|npm_lifecycle_(event|script)/,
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
  { read: readAva },
  { read: readBun, passing: /\(pass\) .*/, prints: /\(pass\) \S/, declares: /["']bun:test["'][\s\S]*\b(test|it)\(/ },
  { read: readUvu },
];
