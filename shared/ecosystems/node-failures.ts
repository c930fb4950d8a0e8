import { testOneCommand } from "#shared/domain/command.js";
import type { FailureFormat } from "./ecosystem.js";
import { type Section, sectionsIn } from "./sections.js";

/** Mocha and node:test's `spec` reporter tell of each failure twice, and only their recap has all of it. */
function recap(lines: string[], heading: RegExp, starts: RegExp): Section[] {
  const from = lines.findIndex((line) => heading.test(line));
  return from < 0 ? [] : sectionsIn(lines, starts, /^(-{5,}\||={5,}|> )/, from);
}

/** Mocha gives each suite of a test's title a line of its own. */
function withTitleJoined(section: Section): Section {
  const { lines } = section;
  const length = lines.slice(0, 8).findIndex((line) => line.endsWith(":")) + 1 || 1;
  const title = lines.slice(0, length).map((line) => line.trim());
  return { ...section, lines: [title.join(" "), ...lines.slice(length)] };
}

const TEST_FILE = /(?:^test at |location: ')(?:\/workspace\/)?([^\s:]+):\d+/m;

export const NODE_FAILURES: FailureFormat = {
  sections: (lines) => [
    ...recap(lines, /^✖ failing tests:$/, /^test at /),
    ...recap(lines, /^ {2}\d+ failing$/, /^ {2}\d+\) /).map(withTitleJoined),
    // Vitest, then Jest.
    ...sectionsIn(lines, /^ FAIL {2}\S/, /^(⎯{3,}| Test Files )/),
    ...sectionsIn(lines, /^ {2}● (?!Console$)/, /^( ?(PASS|FAIL) |Test Suites: |Summary of all )/),
  ],
  noise: [
    /^#?\s+(at |❯ )?(\S+ ){0,4}\(?(node:[\w/]+|\S*node_modules\/\S+):\d+:\d+\)?$/,
    /^#?\s+(at )?(\S+ ){1,3}\((<anonymous>|index \d+)\)$/,
    /^(> \S+@\S+ \S+$|npm (error|ERR!) |ℹ (suites|cancelled|skipped|todo|duration_ms) |⎯{3,}\[)/,
  ],
  commandFor(test, { output }) {
    const file = /^(\S+\.[cm]?[jt]sx?)( > |$)/.exec(test)?.[1];
    if (file && /^ *Test Files {2}/m.test(output)) return testOneCommand("npx vitest run {name}", file);
    if (file && /^Test Suites: /m.test(output)) return testOneCommand("npx jest {name}", file);
    if (/^ {2}\d+ failing$/m.test(output)) return testOneCommand("npx mocha -f {name}", test);
    const own = /^[#ℹ] duration_ms /m.test(output) ? TEST_FILE.exec(output)?.[1] : undefined;
    return own && testOneCommand("node --test {name}", own);
  },
};
