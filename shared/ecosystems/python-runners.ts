import { countsIn, type Runner, type TestReport, type TestStatus } from "./ecosystem.js";

const PYTEST_END = /^=* ?(no tests ran|\d+ [a-z]+(, \d+ [a-z ]+)*) in [\d.]+ ?s/;

function pytestStatus(word: string, id: string): TestStatus {
  if (word === "PASSED") return "passed";
  if (word === "FAILED" || word === "ERROR") return id.includes("::") ? "failed" : "broken";
  return "skipped";
}

/** The message follows ` - `, which may also stand inside a parameter's brackets. */
function withoutMessage(text: string): string {
  return /^([^[ ]+\[.*?\])(?: - |$)/.exec(text)?.[1] ?? text.split(" - ")[0] ?? text;
}

/** Reads the short summary (`-r`) and verbose lines. One command may run pytest several times. */
function readPytest(lines: string[]): TestReport[] {
  const reports: TestReport[] = [];
  let run = new Map<string, TestStatus>();
  let inSummary = false;
  for (const line of lines) {
    if (/^=+ short test summary info =+$/.test(line)) inSummary = true;
    const result: RegExpExecArray | null = inSummary
      ? /^(?<word>PASSED|FAILED|ERROR|XFAIL|XPASS) (?<id>.+)$/.exec(line)
      : /^(?=\S+::)(?<id>.+?) (?<word>PASSED|FAILED|ERROR|XFAIL|XPASS|SKIPPED)\b/.exec(line);
    const { word, id } = result?.groups ?? {};
    if (word && id) {
      const name = withoutMessage(id);
      // A test whose teardown fails is listed twice.
      if (run.get(name) !== "failed") run.set(name, pytestStatus(word, name));
    }
    if (!PYTEST_END.test(line)) continue;
    const named = [...run].map(([name, status]): TestReport => ({ name, status }));
    const hidesPasses = /\d+ passed/.test(line) && !named.some((each) => each.status === "passed");
    for (const report of hidesPasses || named.length === 0 ? countsIn(line) : named) reports.push(report);
    run = new Map();
    inSummary = false;
  }
  // `-qq` leaves out the last line.
  return inSummary ? reports.concat([...run].map(([name, status]) => ({ name, status }))) : reports;
}

function readUnittest(lines: string[]): TestReport[] {
  const named: TestReport[] = [];
  const counted: TestReport[] = [];
  for (const [index, line] of lines.entries()) {
    const [, name, word] = /^(.+) \.\.\. (ok|FAIL|ERROR|skipped|expected failure)\b/.exec(line) ?? [];
    if (name) {
      const failure = name.includes("_FailedTest") ? "broken" : "failed";
      named.push({
        name,
        status: word === "ok" ? "passed" : word === "FAIL" || word === "ERROR" ? failure : "skipped",
      });
    }
    const ran = /^Ran (\d+) tests? in [\d.]+s$/.exec(line)?.[1];
    if (ran === undefined) continue;
    const count = (key: string) => Number(new RegExp(`(?:\\(|, )${key}=(\\d+)`).exec(lines[index + 2] ?? "")?.[1] ?? 0);
    // Each failing subtest is counted, so failures may outnumber tests.
    const ranToEnd = Number(ran) - count("skipped") - count("expected failures");
    const failed = Math.min(ranToEnd, count("failures") + count("errors"));
    counted.push({ name: null, status: "passed", count: ranToEnd - failed });
    counted.push({ name: null, status: "failed", count: failed });
  }
  return counted.length > 0 && named.length > 0 ? named : counted;
}

export const PYTHON_RUNNERS: Runner[] = [
  {
    read: readPytest,
    passing: /PASSED .*/,
    prints: /PASSED \S|\d+ passed/,
    variables: /PYTEST_\w+/,
    filePrefix: /^\S+\.py::/,
    declares: /\bdef test/,
  },
  { read: readUnittest },
];
