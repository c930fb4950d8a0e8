// Finds the failing tests' code in the base.
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { isTestByDefault } from "#shared/ecosystems/files.js";
import { changesBetween } from "#shared/git/diff.js";
import { grepAt } from "#shared/git/files.js";
import { partsOf } from "../checks/inventory.js";
import { failingIn } from "../checks/reruns.js";
import type { ComparedCheck } from "../criteria.js";
import type { Judging } from "../gates/gate.js";

export interface FailingTests {
  names: string[];
  /** What the red checks printed. */
  output: string;
  /** Their files, each with the titles that it holds. */
  files: { path: string; text: string; titles: string[] }[];
  /** The lines that the base added to tests. Tests also take cases from data files, and the newest are likeliest to fail. */
  newest: string;
}

const MAX_TESTS = 30;
const MAX_FILES = 30;
const MAX_NAMED = 2000;
const MAX_NEW_CHARS = 200_000;
const IS_FILE = /^\S+\.([cm]?[jt]sx?|py|rs|go|java|rb|sh)$/;

/** By file, the titles that it holds. A file that did not load, or whose tests have no names, counts whole. */
async function filesOf({ checker, base, baseFiles }: Judging, names: string[], output: string) {
  const files = new Map<string, string[]>();
  const likely = [...baseFiles.paths].filter(isTestByDefault);
  // The tests come first, since git would unpack every file of the repo. A command line holds only so many names.
  const paths = likely.length <= MAX_NAMED && !likely.join().includes("\ufffd") ? likely : [];
  for (const name of names.slice(0, MAX_TESTS)) {
    for (const part of partsOf(name)
      .filter((each) => !IS_FILE.test(each))
      .slice(0, 2)) {
      const pattern = part.replace(/[.[\\()*+?{|^$]/g, "\\$&");
      const search = async (within: string[]) =>
        (await grepAt(checker.mirror, base, pattern, { limit: MAX_FILES, paths: within })).filter(
          ({ path }) => isTestByDefault(path) || languageOf(path)?.inlineTests,
        );
      const inTests = paths.length > 0 ? await search(paths) : [];
      const matches = inTests.length > 0 ? inTests : await search([]);
      for (const { path } of matches) files.set(path, [...(files.get(path) ?? []), part]);
      if (matches.length > 0) break;
    }
  }
  if (files.size > 0) return files;
  const tests = [...baseFiles.paths].filter((path) => isTestByDefault(path) && languageOf(path));
  const named = tests.filter((path) => output.includes(path.slice(path.lastIndexOf("/") + 1)));
  return new Map((named.length > 0 ? named : tests).map((path): [string, string[]] => [path, []]));
}

export async function readFailingTests(judging: Judging, mended: ComparedCheck[]): Promise<FailingTests> {
  const { checker, base, baseFiles } = judging;
  const names = mended.flatMap((check) => failingIn(check.base).flatMap((name) => name ?? []));
  const output = mended.map((check) => check.base.output).join("\n");
  const files = [];
  for (const [path, titles] of [...(await filesOf(judging, names, output))].slice(0, MAX_FILES))
    files.push({ path, titles, text: await baseFiles.read(path) });
  const newest = (await changesBetween(checker.mirror, null, base))
    .filter(({ path }) => isTestByDefault(path))
    .flatMap(({ hunks }) => hunks.flatMap(({ added }) => added))
    .join("\n")
    .slice(0, MAX_NEW_CHARS);
  return { names, output, files, newest };
}
