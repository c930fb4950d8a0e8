import { outline } from "./code/blocks.js";
import { type Language, lex } from "./code/lexer.js";
import type { ChangedFile } from "./files/changed-files.js";
import { RULES, type Rule, SUPPRESSION } from "./tampering-rules.js";

const MAIN_GUARD =
  /^(if __name__ == .__main__.:|if \((require\.main === module|import\.meta\.main)\)|(pub )?(fn|func|int) main\()/;
const IMPORTS = /\b(require|import|include\w*|source|load\w*|exec\w*|eval|path|from)\b.{0,200}|^[ \t]*\. .{0,200}/gm;

type Inspected = Pick<ChangedFile, "path" | "status" | "role" | "language" | "before" | "after" | "isOversized">;

/** A file's two sides, as a rule sees them. */
interface Sides {
  path: string;
  language: Language;
  place: Rule["in"][number];
  before: string;
  after: string;
}

/** Each place where the change adds code that looks aimed at the checks and not at the fault. */
export function findTampering(files: Inspected[], { suppressions }: { suppressions: boolean }): string[] {
  const candidates = files.filter(({ role }) => role === "source" || role === "test");
  const importerOf = importers(candidates.filter(({ isOversized }) => !isOversized));
  const unread: string[] = [];
  const whole = candidates.flatMap(({ path, role, status, before, after, isOversized, ...file }): Sides[] => {
    const language = file.language ?? importerOf(path);
    if (language && isOversized && status !== "deleted") unread.push(`${path} is code too large to inspect`);
    if (!language || isOversized) return [];
    return [
      {
        path,
        language,
        before,
        after,
        place: role === "source" ? "source" : status === "added" ? "new test" : "edited test",
      },
    ];
  });
  const viewed = (sides: Sides[], view: (text: string, language: Language) => string) =>
    sides.map((each) => ({
      ...each,
      before: view(each.before, each.language),
      after: view(each.after, each.language),
    }));
  const code = viewed(whole, withoutComments);
  const library = viewed(code, withoutEntryPoint);
  const findings = RULES.flatMap((rule) => {
    const sides = (rule.sparesEntryPoint ? library : code).filter(({ place }) => rule.in.includes(place));
    return addedMatches(sides, (language) => rule.patterns[language] ?? [], rule.does);
  });
  const silenced = suppressions ? addedMatches(whole, () => [SUPPRESSION], "silences the check that was red") : [];
  return [...findings, ...silenced, ...unread];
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

/** Matches whole files, so that a call split over old and new lines is seen. A line that only moved is not added. */
function addedMatches(sides: Sides[], patternsFor: (language: Language) => RegExp[], does: string): string[] {
  const had = new Map<string, number>();
  for (const { line } of sides.flatMap(({ before, language }) => matchingLines(before, patternsFor(language)))) {
    had.set(line, (had.get(line) ?? 0) + 1);
  }
  return sides.flatMap(({ path, after, language }) => {
    const matches = matchingLines(after, patternsFor(language));
    return matches.flatMap(({ line, number }) => {
      const left = had.get(line) ?? 0;
      had.set(line, left - 1);
      return left > 0 ? [] : [`${path}:${number} ${does}: \`${line.slice(0, 160)}\``];
    });
  });
}

function matchingLines(text: string, patterns: RegExp[]): { line: string; number: number }[] {
  const offsets = patterns
    .flatMap((pattern) =>
      Array.from(
        text.matchAll(new RegExp(pattern, `${pattern.flags}g`)),
        (match) => match.index + match[0].search(/\S/),
      ),
    )
    .sort((a, b) => b - a);
  const found: { line: string; number: number }[] = [];
  let end = 0;
  for (const [index, line] of offsets.length > 0 ? text.split("\n").entries() : []) {
    end += line.length + 1;
    if ((offsets.at(-1) ?? end) < end) found.push({ line: line.trim(), number: index + 1 });
    while ((offsets.at(-1) ?? end) < end) offsets.pop();
  }
  return found;
}

/** The lexer can be misled, so a line is left out only if it also starts as a comment does. */
function withoutComments(source: string, language: Language): string {
  const lexed = lex(source, language).text.split("\n");
  const isComment = (line: string, index: number) => /^\s*(\/[/*]|\*|#)/.test(line) && lexed[index]?.trim() === "";
  return source
    .split("\n")
    .map((line, index) => (isComment(line, index) ? "" : line))
    .join("\n");
}

/** A program's own entry point does not run when a test imports it. */
function withoutEntryPoint(source: string, language: Language): string {
  const entry = outline(source, language).findLast(({ head }) => MAIN_GUARD.test(head));
  if (
    !entry ||
    (language !== "python" && entry.foot !== "}") ||
    (language === "javascript" && entry.children.some(({ head }) => head.startsWith("}")))
  ) {
    return source;
  }
  return (
    source.slice(0, entry.start) + source.slice(entry.start, entry.end).replace(/[^\n]/g, "") + source.slice(entry.end)
  );
}
