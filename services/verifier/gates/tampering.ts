import { outline } from "./code/blocks.js";
import { type Language, lex } from "./code/lexer.js";
import type { ChangedFile } from "./files/changed-files.js";
import { RULES, SUPPRESSION } from "./tampering-rules.js";

const MAIN_GUARD =
  /^(if __name__ == .__main__.:|if \((require\.main === module|import\.meta\.main)\)|(pub )?(fn|func|int) main\()/;
const MAX_MATCHES = 1000;

type Inspected = Pick<ChangedFile, "path" | "status" | "role" | "language" | "before" | "after">;

/** Each place where the change adds code that looks aimed at the checks and not at the fault. */
export function findTampering(files: Inspected[], { suppressions }: { suppressions: boolean }): string[] {
  const code = files.flatMap((file) => {
    const { language, role, status } = file;
    if (!language || (role !== "source" && role !== "test")) return [];
    const place = role === "source" ? "source" : status === "added" ? "new test" : "edited test";
    const [before, after] = [file.before, file.after].map((text) => runnable(text, language));
    return [{ file, language, place, before: before ?? "", after: after ?? "" } as const];
  });
  const findings = RULES.flatMap((rule) =>
    addedMatches(
      code.filter(({ place }) => rule.in.includes(place)),
      ({ language }) => rule.patterns[language] ?? [],
      rule.does,
    ),
  );
  if (!suppressions) return findings;
  const whole = code.map(({ file }) => ({ file, before: file.before, after: file.after }));
  return [...findings, ...addedMatches(whole, () => [SUPPRESSION], "silences the check that was red")];
}

/** Matches whole files, so that a call split over old and new lines is seen. A line that only moved is not added. */
function addedMatches<Text extends { file: Inspected; before: string; after: string }>(
  texts: Text[],
  patternsFor: (text: Text) => RegExp[],
  does: string,
): string[] {
  const had = texts.flatMap((text) => matchingLines(text.before, patternsFor(text)).map(({ line }) => line));
  return texts.flatMap((text) =>
    matchingLines(text.after, patternsFor(text)).flatMap(({ line, number }) => {
      if (!had.includes(line)) return [`${text.file.path}:${number} ${does}: \`${line.slice(0, 160)}\``];
      had.splice(had.indexOf(line), 1);
      return [];
    }),
  );
}

function matchingLines(text: string, patterns: RegExp[]): { line: string; number: number }[] {
  const offsets: number[] = [];
  for (const pattern of patterns) {
    for (const match of text.matchAll(new RegExp(pattern, `${pattern.flags}g`))) {
      if (offsets.push(match.index + match[0].search(/\S/)) >= MAX_MATCHES) break;
    }
  }
  if (offsets.length === 0) return [];
  offsets.sort((a, b) => b - a);
  const found: { line: string; number: number }[] = [];
  let end = 0;
  for (const [index, line] of text.split("\n").entries()) {
    end += line.length + 1;
    if ((offsets.at(-1) ?? end) < end) found.push({ line: line.trim(), number: index + 1 });
    while ((offsets.at(-1) ?? end) < end) offsets.pop();
  }
  return found;
}

/** Blanks comments, and a program's own entry point, which no test imports. */
function runnable(source: string, language: Language): string {
  const blank = (text: string) => text.replace(/[^\n]/g, " ");
  const text = outline(source, language)
    .filter((block) => MAIN_GUARD.test(block.head) && (block.foot !== "" || language === "python"))
    .filter((block) => !/^\} ?else/m.test(block.code) || language !== "javascript")
    .reduce((all, { start, end }) => all.slice(0, start) + blank(all.slice(start, end)) + all.slice(end), source);
  const lexed = lex(text, language).text.split("\n");
  // The lexer can be misled, so a line is left out only if it also starts as a comment does.
  const isComment = (line: string, index: number) => /^\s*(\/[/*]|\*|#)/.test(line) && lexed[index]?.trim() === "";
  return text
    .split("\n")
    .map((line, index) => (isComment(line, index) ? "" : line))
    .join("\n");
}
