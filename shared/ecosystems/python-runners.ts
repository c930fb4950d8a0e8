import { countsIn, type Runner, type TestReport, type TestStatus } from "./ecosystem.js";
import { runsIn } from "./runs.js";
import { readUnittest } from "./unittest.js";

const PYTEST_END = /^=* ?(no tests ran|\d+ [a-z]+( [a-z]+)?(, \d+ [a-z ]+)*) in [\d.]+ ?s/;

function pytestStatus(word: string, id: string): TestStatus {
  if (word === "PASSED") return "passed";
  if (word === "FAILED" || word === "ERROR") return id.includes("::") ? "failed" : "broken";
  return "skipped";
}

/** The message follows ` - `, which may also stand inside a parameter's brackets. */
function withoutMessage(text: string): string {
  return /^([^[ ]+\[.*?\])(?: - |$)/.exec(text)?.[1] ?? text.split(" - ")[0] ?? text;
}

const VERDICT = "(?<word>PASSED|FAILED|ERROR|XFAIL|XPASS|SKIPPED)";
const SUMMARY_LINE = /^(?<word>PASSED|FAILED|ERROR|XFAIL|XPASS) (?<id>.+)$/;
const XDIST_LINE = new RegExp(String.raw`^\[gw\d+\] (?:\[[^\]]*\] )?${VERDICT} (?<id>.+)$`);
const VERBOSE_LINE = new RegExp(String.raw`^(?=\S+::)(?<id>.+?) ${VERDICT}\b`);

/** What the test printed, or a subtest's parameters, may follow the id on a verbose line. */
function leadingId(text: string): string {
  return /^[^[ ]+(\[.*?\])?(?= |$)/.exec(text)?.[0] ?? text;
}

function resultIn(line: string, inSummary: boolean): { word: string; name: string } | undefined {
  const { word, id } = (inSummary ? SUMMARY_LINE : XDIST_LINE).exec(line)?.groups ?? {};
  if (word && id) return { word, name: withoutMessage(id) };
  const verbose = inSummary ? undefined : VERBOSE_LINE.exec(line)?.groups;
  if (!verbose?.word || !verbose.id) return undefined;
  return { word: verbose.word, name: verbose.id.includes(".py::") ? leadingId(verbose.id) : verbose.id };
}

/** The test whose subtest failed, as pytest 9 and pytest-subtests say it. That test may still be called PASSED. */
function ownerOfFailedSubtest(line: string): string | undefined {
  const at = line.search(/(^| )SUBFAIL/);
  if (at < 0) return undefined;
  if (/^\S+\.py::/.test(line)) return leadingId(line);
  const id = / (\S+\.py::.*)$/.exec(line.slice(at))?.[1];
  return id && withoutMessage(id);
}

/** Reads the short summary (`-r`) and verbose lines of one run. */
function readPytestRun(lines: string[]): TestReport[] {
  const [verbose, summary] = [new Map<string, TestStatus>(), new Map<string, TestStatus>()];
  const withFailedSubtests = new Set<string>();
  let failedSubtests = 0;
  let inSummary = false;
  let namesPasses = false;
  for (const line of lines) {
    if (/^=+ short test summary info =+$/.test(line)) inSummary = true;
    const result = resultIn(line, inSummary);
    const owner = result ? undefined : ownerOfFailedSubtest(line);
    if (owner) withFailedSubtests.add(owner);
    if (owner && inSummary) failedSubtests++;
    if (!result) continue;
    namesPasses ||= result.word === "PASSED";
    const run = inSummary ? summary : verbose;
    // A test whose teardown fails is listed twice.
    if (run.get(result.name) !== "failed") run.set(result.name, pytestStatus(result.word, result.name));
  }
  // What a test prints can pass for a verdict on a verbose line, so the summary has the last word.
  const statuses = new Map([...verbose, ...summary]);
  for (const name of withFailedSubtests) statuses.set(name, "failed");
  const named = [...statuses].map(([name, status]): TestReport => ({ name, status }));
  const end = lines.at(-1) ?? "";
  // `-qq` leaves out the last line.
  if (!PYTEST_END.test(end)) return inSummary ? named : [];
  if (named.length > 0 && (namesPasses || !/\b\d+ passed/.test(end))) return named;
  // Subtests are among the failures, but never among the passes.
  return countsIn(end).map((each) =>
    each.status === "failed" ? { ...each, count: Math.max(0, (each.count ?? 0) - failedSubtests) } : each,
  );
}

/** One command may run pytest several times. */
function readPytest(lines: string[]): TestReport[] {
  return runsIn(lines, (line) => PYTEST_END.test(line)).flatMap(readPytestRun);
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
