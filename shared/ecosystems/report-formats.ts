// Test reports that runners of any language write.
import type { TestReport, TestStatus } from "./ecosystem.js";

/** Node reports a file as a test of its own if it declares none, or ends before it can. */
export function nodeReport(name: string, status: TestStatus): TestReport {
  if (!/^(\/workspace\/.*|\S+)\.[cm]?[jt]sx?$/.test(name)) return { name, status };
  return { name, status: status === "failed" ? "broken" : "script" };
}

const POINT = /^( *)(not )?ok\b(?: +\d+)?(?: +-)? *(.*)$/;
const MAX_SUITES_IN_A_NAME = 16;

interface Point {
  depth: number;
  path: string[];
  status: TestStatus;
}

/** TAP as node:test, node-tap, tape, bats, Vitest and shell scripts write it. */
export function readTap(lines: string[]): TestReport[] {
  if (!lines.some((line) => /^(TAP version \d+|1\.\.\d+|(not )?ok \d+\b)/.test(line))) return [];
  const isTape = lines.some((line) => /^# pass {2}\d|^ {4}operator: \w+$/.test(line));
  const isNode = lines.some((line) => line.startsWith("# Subtest: "));
  return isTape && !isNode ? readTape(lines) : readNested(lines);
}

/** Blanks the YAML blocks, whose quoted output could pass for results. */
function withoutDiagnostics(lines: string[]): string[] {
  let end: string | undefined;
  return lines.map((line, index) => {
    if (end === undefined && /^ +---$/.test(line) && POINT.test(lines[index - 1] ?? "")) {
      end = line.replace("---", "...");
    }
    if (end === undefined) return line;
    if (line === end) end = undefined;
    return "";
  });
}

function parsePoint(line: string): { depth: number; name: string; status: TestStatus } | undefined {
  const match = POINT.exec(line);
  // Go's `ok <tab> package` is no test point.
  if (!match || /^ok +\t/.test(line)) return undefined;
  const [, indent = "", failed, rest = ""] = match;
  const [title = "", ...directives] = rest.split(/(?:^| )# /);
  const skipped = directives.some((each) => /^(skip|todo)/i.test(each));
  const name = title.replaceAll("\\#", "#").trim() || "(no title)";
  return { depth: indent.length, name, status: skipped ? "skipped" : failed ? "failed" : "passed" };
}

/** A suite's own point follows its tests, or opens a brace around them. Only the tests are reported. */
function readNested(lines: string[]): TestReport[] {
  const points: Point[] = [];
  const braces: string[] = [];
  for (const [index, line] of withoutDiagnostics(lines).entries()) {
    if (line.trim() === "}") braces.pop();
    const point = parsePoint(line);
    if (!point) continue;
    if (/ # .*\{$/.test(line)) {
      braces.push(point.name);
      continue;
    }
    let isSuite = lines.slice(index + 1, index + 4).some((each) => each.trim() === "type: 'suite'");
    for (let at = points.length - 1; at >= 0 && braces.length === 0; at--) {
      const child = points[at];
      if (!child || child.depth <= point.depth) break;
      if (child.path.length <= MAX_SUITES_IN_A_NAME) child.path.unshift(point.name);
      isSuite = true;
    }
    // A suite stays in the list, without a verdict of its own, to end its children's run.
    const status = isSuite ? (point.status === "failed" ? "broken" : "skipped") : point.status;
    points.push({
      depth: braces.length > 0 ? 0 : point.depth,
      path: [...braces.slice(0, MAX_SUITES_IN_A_NAME), point.name],
      status,
    });
  }
  return points.map(({ path, status }) => nodeReport(path.join(" > "), status));
}

/**
 * Tape gives a point to each assertion, under a comment that names the test. Assertion messages often hold the
 * values that they compare, so each point counts for its test's name.
 */
function readTape(lines: string[]): TestReport[] {
  const reports: TestReport[] = [];
  let test = "(no title)";
  for (const [index, line] of withoutDiagnostics(lines).entries()) {
    if (line.startsWith("# ")) test = line.slice(2).trim();
    const point = parsePoint(line);
    if (!point || point.depth > 0) continue;
    const isAbort = point.status === "failed" && /^ +operator: (fail|error)$/.test(lines[index + 2] ?? "");
    reports.push({ name: test, status: isAbort ? "broken" : point.status });
  }
  return reports;
}

const TAG = /<(\/?)(testcase|failure|error|skipped)((?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*')){0,100})\s*(\/?)>/g;
const ENTITIES = new Map(Object.entries({ lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" }));

function attribute(attributes: string, name: string): string {
  const value = new RegExp(`\\s${name}\\s*=\\s*(?:"([^"]*)"|'([^']*)')`).exec(attributes);
  return (value?.[1] ?? value?.[2] ?? "").replace(
    /&(#?\w+);/g,
    (whole, entity: string) => characterOf(entity) ?? whole,
  );
}

function characterOf(entity: string): string | undefined {
  if (!entity.startsWith("#")) return ENTITIES.get(entity);
  const code = Number(entity.replace("#", "0"));
  return code <= 0x10ffff ? String.fromCodePoint(code) : undefined;
}

/** Goes by tags and not by a parser, because the reports stand amid other output and may be cut short. */
export function readJunit(text: string): TestReport[] {
  if (!text.includes("<testsuite")) return [];
  const markup = text
    .split("<![CDATA[")
    .map((part, index) => (index === 0 ? part : part.slice(part.indexOf("]]>") + 1)))
    .join("");
  const reports: TestReport[] = [];
  let open: TestReport | undefined;
  for (const [, closing, tag, attributes = "", selfClosing] of markup.matchAll(TAG)) {
    if (tag === "testcase" && !closing) {
      const name = [attribute(attributes, "classname"), attribute(attributes, "name")].filter(Boolean).join(" > ");
      open = { name, status: "passed" };
    } else if (open && tag !== "testcase" && !closing) {
      open.status = tag === "skipped" ? "skipped" : tag === "error" ? "broken" : "failed";
    }
    if (open && tag === "testcase" && (closing || selfClosing)) {
      reports.push(open);
      open = undefined;
    }
  }
  return reports;
}
