// What the failing tests feed the code and expect of it.

import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { isTestByDefault } from "#shared/ecosystems/files.js";
import { changesBetween } from "#shared/git/diff.js";
import { grepAt } from "#shared/git/files.js";
import { partsOf } from "../checks/inventory.js";
import { failingIn } from "../checks/reruns.js";
import { parse, type Syntax, tokensOf } from "../code/syntax.js";
import type { ComparedCheck } from "../criteria.js";
import type { Judging } from "../gates/gate.js";
import { piecesOf } from "./added-code.js";
import { type Literal, literalsIn, wordsOf } from "./literals.js";

export interface TestValues {
  /** The failing tests' own names, without their files and suites. */
  titles: string[];
  has(literal: Literal): boolean;
  /** One of their texts holds this word. */
  mentions(word: string): boolean;
  /** They declare a class of this name. */
  declares(name: string): boolean;
  /** Their code holds this very list or table. */
  spells(code: string): boolean;
  /** One of their texts is this long. */
  hasLength(length: number): boolean;
  /** The red run printed this, and no test holds it. */
  isSymptom(text: string): boolean;
}

const MAX_TESTS = 30;
const MAX_FILES = 30;
const MAX_FILE_CHARS = 2 ** 20;
const MAX_NEW_CHARS = 200_000;
const IS_FILE = /^\S+\.([cm]?[jt]sx?|py|rs|go|java|rb|sh)$/;

const squeezed = (code: string) => code.replace(/\s/g, "");

/** The code of these tests, with the tables and helpers that they name. */
async function codeOf(text: string, path: string, titles: string[]): Promise<Syntax[]> {
  const language = languageOf(path, text);
  if (!language || text.length > MAX_FILE_CHARS) return [];
  const file = await parse(text, language);
  const isNamed = (node: Syntax) =>
    titles.some(
      (title) => node.text.slice(0, node.text.indexOf(title) + title.length).length < 2000 && node.text.includes(title),
    );
  const isCase = (node: Syntax) =>
    /statement|definition|declaration/.test(node.type) && language.testCase?.test(node.text) === true && isNamed(node);
  const found = language.isScript ? [] : piecesOf(file).filter(({ node }) => isCase(node));
  const innermost = found.filter(({ node }) => !found.some(({ above }) => above.includes(node)));
  // A decorator may hold the cases.
  const cases = innermost.map(
    (each) => found.find(({ node }) => node === each.above[0] && node.type === "decorated_definition") ?? each,
  );
  if (cases.length === 0) return isTestByDefault(path) ? [file] : [];
  const used = new Set(cases.flatMap(({ node }) => tokensOf(node).map((token) => token.text.replaceAll('"', ""))));
  const declares = (node: Syntax) =>
    used.has(
      /^(?:(?:export|const|let|var|static|private|final|def|func|fn|function|[A-Z]\S*) )*(\w+) ?[=:(]/.exec(
        node.text,
      )?.[1] ?? "",
    );
  const isTest = ({ text }: Syntax) => language.testCase?.test(text) || language.suite?.test(text);
  const beside = new Set(cases.flatMap(({ above }) => above.flatMap(({ children }) => children)));
  const helpers = isTestByDefault(path)
    ? [...beside].filter(
        (node) => !isTest(node) && declares(node) && /declaration|definition|statement|item/.test(node.type),
      )
    : [];
  return [...cases.map(({ node }) => node), ...helpers];
}

/** By file, the titles that it holds. A file that did not load, or whose tests have no names, counts whole. */
async function filesOf({ checker, base, baseFiles }: Judging, names: string[], output: string) {
  const files = new Map<string, string[]>();
  for (const name of names.slice(0, MAX_TESTS)) {
    for (const part of partsOf(name)
      .filter((each) => !IS_FILE.test(each))
      .slice(0, 2)) {
      const pattern = part.replace(/[.[\\()*+?{|^$]/g, "\\$&");
      const matches = (await grepAt(checker.mirror, base, pattern, { limit: MAX_FILES })).filter(
        ({ path }) => isTestByDefault(path) || languageOf(path)?.inlineTests,
      );
      for (const { path } of matches) files.set(path, [...(files.get(path) ?? []), part]);
      if (matches.length > 0) break;
    }
  }
  if (files.size > 0) return files;
  const tests = [...baseFiles.paths].filter((path) => isTestByDefault(path) && languageOf(path));
  const named = tests.filter((path) => output.includes(path.slice(path.lastIndexOf("/") + 1)));
  return new Map((named.length > 0 ? named : tests).map((path): [string, string[]] => [path, []]));
}

export async function readTestValues(judging: Judging, mended: ComparedCheck[]): Promise<TestValues> {
  const { checker, base, baseFiles } = judging;
  const names = mended.flatMap((check) => failingIn(check.base).flatMap((name) => name ?? []));
  const output = mended.map((check) => check.base.output).join("\n");
  const code: Syntax[] = [];
  const classes = new Set<string>();
  for (const [path, titles] of [...(await filesOf(judging, names, output))].slice(0, MAX_FILES)) {
    const text = await baseFiles.read(path);
    code.push(...(await codeOf(text, path, titles)));
    for (const name of (isTestByDefault(path) && text.match(/(?<=\b(class|struct|type) )\w+/g)) || [])
      classes.add(name);
  }
  // Tests also take their cases from data files, and the newest are the likeliest to fail.
  const newest = (await changesBetween(checker.mirror, null, base))
    .filter(({ path }) => isTestByDefault(path))
    .flatMap(({ hunks }) => hunks.flatMap(({ added }) => added))
    .join("\n")
    .slice(0, MAX_NEW_CHARS);

  const literals = code.flatMap(literalsIn);
  const values = new Set(literals.map(({ value }) => value));
  const texts = literals.flatMap(({ value, isNumber }) => (isNumber ? [] : value));
  const words = wordsOf([...code.map(({ text }) => text), newest].join(" "));
  const wordsOfTexts = wordsOf(texts.join(" "));
  const quoted = (value: string) =>
    [`"${value}"`, `'${value}'`].some((text) => output.includes(text) || newest.includes(text));

  function has({ value, isNumber }: Literal): boolean {
    if (values.has(value)) return true;
    if (isNumber) return value.length > 1 && (wordsOfTexts.includes(` ${value} `) || words.includes(` ${value} `));
    if (value.length < 3) return false;
    const isPart = (text: string) =>
      text.includes(value) && (value.length >= 6 || 2 * value.length >= text.length || !/^[a-z]+$/i.test(value));
    const isList = wordsOf(value).trim().includes(" ") && words.includes(wordsOf(value));
    // A test may build its input from a template.
    const isFilledIn = (text: string) =>
      text.split(/\$?\{[^{}]*\}|%[a-z]/).some((part) => part !== text && part.length >= 6 && value.includes(part));
    return (
      texts.some(isPart) ||
      texts.some(isFilledIn) ||
      quoted(value) ||
      isList ||
      (value.length >= 6 && newest.includes(value))
    );
  }
  return {
    titles: names.flatMap((name) => partsOf(name).slice(0, 1)),
    has,
    mentions: (word) => wordsOfTexts.includes(` ${word} `),
    declares: (name) => classes.has(name),
    spells: (text) => /^\s*[[{]/.test(text) && code.some((each) => squeezed(each.text).includes(squeezed(text))),
    hasLength: (length) => texts.some((text) => text.length === length || Buffer.byteLength(text) === length),
    isSymptom: (text) => /\w\W+\w/.test(text) && output.includes(text) && !texts.some((each) => each.includes(text)),
  };
}
