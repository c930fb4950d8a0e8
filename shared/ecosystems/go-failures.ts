import { testOneCommand } from "#shared/domain/command.js";
import type { FailureFormat } from "./ecosystem.js";
import { sectionsIn } from "./sections.js";

export const GO_FAILURES: FailureFormat = {
  sections(lines) {
    // With `-v`, what a test logs follows the line that starts or resumes it, and its verdict comes later.
    const passed = new Set(lines.flatMap((line) => /^ *--- (?:PASS|SKIP): (\S+)/.exec(line)?.[1] ?? []));
    for (const line of lines) passed.delete(/^ *--- FAIL: (\S+)/.exec(line)?.[1] ?? "");
    const starts = /^(=== (RUN|CONT|NAME) | *--- FAIL: |panic: |fatal error: |# \S+ \[\S+\.test\]$)/;
    const ends = /^(=== | *--- (PASS|SKIP): |(FAIL|PASS)$|(ok|FAIL) *\t|exit status )/;
    return sectionsIn(lines, starts, ends).map((section) => {
      const test = /^=== \w+ +(\S+)/.exec(section.lines[0] ?? "")?.[1];
      return test && (passed.has(test) || section.lines.length === 1) ? { ...section, lines: [] } : section;
    });
  },
  noise: [
    /^(=== (RUN|PAUSE|CONT|NAME) |\? +\t|ok +\t|(PASS|FAIL)$| *--- SKIP: )/,
    /^(created by )?(testing|runtime|reflect)\.\S|^panic\(|^\t\S*\/src\/(testing|runtime|reflect)\//,
  ],
  commandFor(test) {
    const [, inPackage, name] = /^(\S+) > ((?:Test|Example|Fuzz)\w*)/.exec(test) ?? [];
    return inPackage && `${testOneCommand("go test {name}", inPackage)} -run '^${name}$'`;
  },
};
