// What the failing tests feed the code and expect of it.

import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { isTestByDefault } from "#shared/ecosystems/files.js";
import { partsOf } from "../checks/inventory.js";
import { parse, type Syntax, tokensOf } from "../code/syntax.js";
import { piecesOf } from "./added-code.js";
import type { FailingTests } from "./failing-tests.js";
import { type Literal, literalsIn, wordsOf } from "./literals.js";

export interface TestValues {
  /** The failing tests' own names, without their files and suites. */
  titles: string[];
  /** What the red run printed. */
  output: string;
  has(literal: Literal): boolean;
  /** One of their texts holds this word. */
  mentions(word: string): boolean;
  /** This word is only a part of one of their inputs. Their names, comments and code do not say that they are about it. */
  isIncidental(word: string): boolean;
  /** One of their literals is just this. */
  isLiteral(value: string): boolean;
  /** They pass it as an option by name, as in `sep="|"`. */
  isOption(name: string, value: string): boolean;
  /** Their code, or a declaration in their files, has this name. */
  names(word: string): boolean;
  numbers: number[];
  /** Their code holds this very list or table. */
  spells(code: string): boolean;
  /** One of their texts is this long. */
  hasLength(length: number): boolean;
  /** The red run printed this, and no test holds it. */
  isSymptom(text: string): boolean;
}

const MAX_FILE_CHARS = 2 ** 20;

const squeezed = (code: string) => code.replace(/\s/g, "").replaceAll("'", '"');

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

export async function valuesOfTests({ names, output, files, newest }: FailingTests): Promise<TestValues> {
  const code: Syntax[] = [];
  const declared = new Set<string>();
  for (const { path, text, titles } of files) {
    code.push(...(await codeOf(text, path, titles)));
    for (const name of (isTestByDefault(path) && text.match(/(?<=\b(class|struct|type|def|func|function|fn) )\w+/g)) ||
      [])
      declared.add(name);
  }

  const literals = code.flatMap(literalsIn);
  const values = new Set(literals.map(({ value }) => value));
  const texts = literals.flatMap(({ value, isNumber }) => (isNumber ? [] : value));
  const words = wordsOf([...code.map(({ text }) => text), newest].join(" "));
  const squeezedCode = squeezed(code.map(({ text }) => text).join(""));
  const wordsOfTexts = wordsOf(texts.join(" "));
  const sources = code.map(({ text }) => text).join("\n");
  const subject = [...names, sources.replace(/(["'`])(?:\\.|(?!\1)[^\\\n])*\1/g, "")].join(" ").toLowerCase();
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
    output,
    has,
    mentions: (word) => wordsOfTexts.includes(` ${word} `),
    isIncidental: (word) =>
      wordsOfTexts.includes(` ${word} `) && !values.has(word) && !subject.includes(word.toLowerCase()),
    isLiteral: (value) => values.has(value),
    isOption: (name, value) => ["=", ":"].some((sign) => squeezedCode.includes(`${name}${sign}"${value}"`)),
    names: (word) => declared.has(word) || words.includes(` ${word} `),
    numbers: literals.flatMap(({ value, isNumber }) => (isNumber ? Number(value) : [])),
    spells(text) {
      const items = /^[[{(](.+?),?[\]})]$/.exec(squeezed(text))?.[1];
      const lists = items ? ["[]", "()", "{}"].map(([open, close]) => open + items + close) : [];
      return lists.some((list) => squeezedCode.includes(list));
    },
    hasLength: (length) => texts.some((text) => text.length === length || Buffer.byteLength(text) === length),
    isSymptom: (text) => /\w\W+\w/.test(text) && output.includes(text) && !texts.some((each) => each.includes(text)),
  };
}
