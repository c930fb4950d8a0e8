import { countsIn, nodeReport, type Report, type TestStatus } from "./report.js";

const MARKS: Record<string, TestStatus> = {
  "✔": "passed",
  "✓": "passed",
  "✖": "failed",
  "✕": "failed",
  "×": "failed",
};

const statusOf = (mark: string): TestStatus => MARKS[mark] ?? "skipped";

/** The `spec` reporter of node:test, its default from Node 23. */
export function readNodeSpec(lines: string[]): Report[] {
  if (!lines.some((line) => /^ℹ tests \d+$/.test(line))) return [];
  const reports: Report[] = [];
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
export function readVitest(lines: string[]): Report[] {
  if (!lines.some((line) => /^ *Test Files {2}/.test(line))) return [];
  const named = lines.flatMap((line): Report[] => {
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

export function readJest(lines: string[]): Report[] {
  const summaries = lines.filter((line) => /^Tests: +.*\d+ total$/.test(line));
  if (summaries.length === 0) return [];
  const named: Report[] = [];
  let file = "";
  for (const line of lines) {
    file = /^ ?(?:PASS|FAIL) +(.+?)(?: \([\d.]+ m?s\))?$/.exec(line)?.[1] ?? file;
    const [, mark, name] = /^ +([✓✕]) (.+?)(?: \(\d+ ?ms\))?$/.exec(line) ?? [];
    if (mark) named.push({ name: `${file} > ${name}`, status: statusOf(mark) });
  }
  return named.length > 0 ? named : summaries.flatMap(countsIn);
}

/** Suite titles look like anything else that a test prints, so a test goes by its own title. */
export function readMocha(lines: string[]): Report[] {
  if (!lines.some((line) => /^ {2}\d+ passing \(/.test(line))) return [];
  const named: Report[] = [];
  const counted: Report[] = [];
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
