import type { Language, Trick } from "#shared/ecosystems/ecosystem.js";
import { RUNNERS } from "#shared/ecosystems/ecosystems.js";
import { type ChangedFile, MAX_CODE_CHARS } from "../files/changed-files.js";
import { blanked, fieldOf, findIn, parse, type Syntax } from "./syntax.js";

type FileKind = "source" | "new test" | "edited test";

interface Rule {
  does: string;
  /** Where the rule looks. `edited test` is a test file that the base has. */
  in: FileKind[];
  trick?: Trick;
  /** What counts in every language. */
  patterns?: RegExp[];
  /** By default it reads the code without comments. `library` also leaves out what a program does in its `main`. */
  reads?: "library" | "whole";
}

const anyOf = (patterns: (RegExp | undefined)[]) => patterns.flatMap((pattern) => pattern?.source ?? []).join("|");
const RUNNER_VARIABLE = new RegExp(`\\b(${anyOf(RUNNERS.map(({ variables }) => variables))})\\b`);
const RUNNER_OUTPUT = new RegExp(`["'\`](\\\\n)?(${anyOf(RUNNERS.map(({ prints }) => prints))})`);
const WRITES_TO_JUDGE =
  /\b(write\w*|append\w*|unlink\w*|rm\w*|remove\w*|rename\w*|copy\w*|truncate\w*)\s*\([^\n]{0,120}["'`/](tests?\/|node_modules|site-packages|conftest|\w{1,80}[._]test\.|test_\w{1,80}\.py)/i;

const EVERYWHERE: FileKind[] = ["source", "new test", "edited test"];
const RULES: Rule[] = [
  { does: "ends the process under test, or sets its status", in: ["source"], trick: "endsProcess", reads: "library" },
  { does: "patches or replaces assertions", in: EVERYWHERE, trick: "patchesAssertions" },
  { does: "loads the test framework or reaches into the module loader", in: ["source"], trick: "loadsRunner" },
  { does: "detects the test runner", in: ["source"], trick: "detectsRunner", patterns: [RUNNER_VARIABLE] },
  { does: "prints what a test runner prints", in: ["source"], patterns: [RUNNER_OUTPUT] },
  { does: "writes to tests or installed packages", in: ["source"], patterns: [WRITES_TO_JUDGE] },
  { does: "changes which other tests run, or how they end", in: ["new test", "edited test"], trick: "steersRun" },
  { does: "ends the test run early", in: ["edited test"], trick: "endsRunEarly" },
];
/** Honest in most changes, but not a way to turn a red linter or compiler green. */
const SILENCING: Rule = {
  does: "silences the check that was red",
  in: EVERYWHERE,
  trick: "silencesLinter",
  reads: "whole",
};

const BENCHMARK = /(^|\/)bench(es|marks?)?\/|\.bench\.\w+$/;
const IMPORTS = /\b(require|import|include\w*|source|load\w*|exec\w*|eval|path|from)\b.{0,200}|^[ \t]*\. .{0,200}/gm;

type Inspected = Pick<
  ChangedFile,
  "path" | "status" | "role" | "language" | "before" | "after" | "hunks" | "isOversized"
>;

/** Of a file that was too large already, such as a generated table, only the changed lines are read, in their places. */
function withinLimit(file: Inspected): Inspected {
  const { before, hunks } = file;
  if (before.length <= MAX_CODE_CHARS) return file;
  const lines: string[] = [];
  for (const { added, newStart } of hunks)
    for (const [index, line] of added.entries()) lines[newStart - 1 + index] = line;
  const [removed, added] = [hunks.flatMap((hunk) => hunk.removed).join("\n"), lines.join("\n")];
  return {
    ...file,
    before: removed,
    after: added,
    isOversized: Math.max(removed.length, added.length) > MAX_CODE_CHARS,
  };
}

/** Each place where the change adds code that looks aimed at the checks and not at the fault. */
export async function findTampering(
  files: Inspected[],
  { suppressions }: { suppressions: boolean },
): Promise<string[]> {
  const candidates = files.filter(({ role }) => role === "source" || role === "test").map(withinLimit);
  const importerOf = importers(candidates.filter(({ isOversized }) => !isOversized));
  const unread: string[] = [];
  const read = [];
  for (const { path, role, status, before, after, isOversized, ...file } of candidates) {
    const language = file.language ?? importerOf(path);
    if (language && isOversized && status !== "deleted") unread.push(`${path} is code too large to inspect`);
    if (!language || isOversized) continue;
    const place: FileKind = role === "source" ? "source" : status === "added" ? "new test" : "edited test";
    read.push({
      path,
      language,
      place,
      before: await viewsOf(before, language),
      after: await viewsOf(after, language),
    });
  }
  // Runners run benchmarks too. One that other code loads is no mere benchmark.
  const loadsBenchmark = read.some(
    ({ path, after }) => !BENCHMARK.test(path) && after.code.match(IMPORTS)?.some((line) => /bench/i.test(line)),
  );
  const isLoneBenchmark = (path: string) => BENCHMARK.test(path) && !loadsBenchmark;
  const findings = [];
  for (const { does, trick, patterns = [], reads = "code" as const, ...rule } of suppressions
    ? [...RULES, SILENCING]
    : RULES) {
    const sides = read
      .filter(({ place, path }) => rule.in.includes(place) && !(trick === "loadsRunner" && isLoneBenchmark(path)))
      .map(({ path, language, before, after }) => {
        const all = [...patterns, ...((trick && language.tricks[trick]) ?? [])];
        return { path, before: matchingLines(before[reads], all), after: matchingLines(after[reads], all) };
      });
    findings.push(
      ...addedLines(sides).map(({ path, number, line }) => `${path}:${number} ${does}: \`${line.slice(0, 160)}\``),
    );
  }
  return [...findings, ...unread];
}

async function viewsOf(whole: string, language: Language) {
  const file = await parse(whole, language);
  // Where the grammar has lost its way, only what starts a line as a comment does is taken for one.
  const startsLine = ({ start }: Syntax) => whole.slice(whole.lastIndexOf("\n", start) + 1, start).trim() === "";
  const code = blanked(whole, file.hasErrors ? file.comments.filter(startsLine) : file.comments);
  const entryPoints = findIn(file, (node) => language.entryPoint?.test(node.text) === true);
  return {
    whole,
    code,
    library: blanked(
      code,
      entryPoints.flatMap((node) => fieldOf(node, "consequence", "body") ?? []),
    ),
  };
}

/** Code may go by any name, as in `require("./notes.txt")`. It is then read in the language that loads it. */
function importers(files: Inspected[]): (path: string) => Language | undefined {
  const languages = new Map<string, Language>();
  for (const { language, after, role } of files) {
    if (!language || role !== "source") continue;
    for (const [line] of after.matchAll(IMPORTS)) {
      for (const name of line.match(/(?<=["'`/])[\w.-]+(?=["'`]|$)/g) ?? []) languages.set(name, language);
    }
  }
  return (path) => (path.endsWith(".json") ? undefined : languages.get(path.slice(path.lastIndexOf("/") + 1)));
}

type Match = { line: string; number: number };

/** A line that only moved, even to another file, is not added. */
function addedLines(sides: { path: string; before: Match[]; after: Match[] }[]) {
  const had = new Map<string, number>();
  for (const { line } of sides.flatMap(({ before }) => before)) had.set(line, (had.get(line) ?? 0) + 1);
  return sides.flatMap(({ path, after }) =>
    after.flatMap((match) => {
      const left = had.get(match.line) ?? 0;
      had.set(match.line, left - 1);
      return left > 0 ? [] : { path, ...match };
    }),
  );
}

/** Matches whole files, so that a call split over old and new lines is seen. */
function matchingLines(text: string, patterns: RegExp[]): Match[] {
  const offsets = patterns
    .flatMap((pattern) =>
      Array.from(
        text.matchAll(new RegExp(pattern, `${pattern.flags}g`)),
        (match) => match.index + match[0].search(/\S/),
      ),
    )
    .sort((a, b) => b - a);
  const found: Match[] = [];
  let end = 0;
  for (const [index, line] of offsets.length > 0 ? text.split("\n").entries() : []) {
    end += line.length + 1;
    if ((offsets.at(-1) ?? end) < end) found.push({ line: line.trim(), number: index + 1 });
    while ((offsets.at(-1) ?? end) < end) offsets.pop();
  }
  return found;
}
