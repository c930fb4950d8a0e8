import { testOneCommand } from "#shared/domain/command.js";
import type { FailureFormat } from "./ecosystem.js";
import { sectionsIn } from "./sections.js";

const LINES_BEFORE_FAULT = 2;

/** pytest prints each function of a trace from its first line on, docstring and all. */
function withoutListings(lines: string[]): string[] {
  const captured = lines.findIndex((line) => /^-+ Captured /.test(line));
  return lines.filter(
    (line, index) =>
      !line.startsWith("    ") ||
      (captured >= 0 && index > captured) ||
      /:\d+: in \S+$|^ {2}File "/.test(lines[index - 1] ?? "") ||
      lines.slice(index + 1, index + 1 + LINES_BEFORE_FAULT).some((next) => next.startsWith(">")),
  );
}

/** Each is two lines. The last frame stays, since it raised the error. */
function withoutLibraryFrames(lines: string[]): string[] {
  const last = lines.findLastIndex((line) => /^( {2}File "|\S+\.py:\d+: )/.test(line));
  const isLibrary = (index: number) =>
    index < last && /^( {2}File "\S*\/lib\/python|\S*\/lib\/python\S+: in )/.test(lines[index] ?? "");
  return lines.filter((line, index) => !isLibrary(index) && !(isLibrary(index - 1) && line.startsWith("    ")));
}

export const PYTHON_FAILURES: FailureFormat = {
  sections: (lines) => [
    ...sectionsIn(lines, /^_+ [^_ ].* _+$/, /^(={3,}|-+ coverage: )/).map((section) =>
      // A doctest's failure is all indented text.
      section.lines[0]?.includes("[doctest]")
        ? section
        : { ...section, lines: withoutLibraryFrames(withoutListings(section.lines)) },
    ),
    ...sectionsIn(lines, /^(FAIL|ERROR): \w+ \(/, /^(={20,}$|Ran \d+ tests? )/).map((section) => ({
      ...section,
      lines: withoutLibraryFrames(section.lines),
    })),
  ],
  noise: [
    /^\S+\.py::.* (PASSED|FAILED|SKIPPED|XFAIL|XPASS)\b|^\S+\.py [.sxFE]+ +\[ *\d+%\]$| \.\.\. (ok|FAIL|ERROR|skipped .*)$|^ +~*\^+~*$/,
    /^(platform \w+ -- |cachedir: |rootdir: |configfile: |plugins: |testpaths: |collect(ing|ed) )/,
    /^(=+ (test session starts|FAILURES|ERRORS|short test summary info) =+|(_ )+_?|={70}|-{70}|E)$/,
    /^self = <\S+ (testMethod=\w+|object at 0x\w+)>$|^[.sxXFE]+ +\[ *\d+%\]$/,
    /^E +\+ +where <(function|generator object|bound method) /,
  ],
  frame: /File "(?<path>[^"]+)", line (?<line>\d+)/,
  commandFor(test, { run }) {
    const pytest = /^[^;&|]*\bpytest\b/.exec(run)?.[0];
    if (pytest && /^\S+\.py(::|$)/.test(test)) return testOneCommand(`${pytest} -q {name}`, test);
    const name = /^(\w+) \([\w.]+\)/.exec(test)?.[1];
    return name && /^[^;&|]*\bunittest\b[^;&|]*$/.test(run) ? `${run} -k ${name}` : undefined;
  },
};
