// Tells added tests from altered ones. Every old statement must still stand, in order, and each new one must be unable
// to affect the old ones. The names of pieces are those that tree-sitter's grammars share.

import { headline } from "#shared/base/text.js";
import type { Language } from "#shared/ecosystems/ecosystem.js";
import { blanked, fieldOf, findIn, parse, type Syntax, tokensOf } from "./syntax.js";

const BLOCK =
  /^(program|module|source_file|(translation|compilation)_unit|(statement|declaration|field_declaration)_list|(body|compound)_statement|do_group|(statement_)?block|(class|block)_body)$/;
const LIST =
  /^(array(_expression|_initializer)?|list|tuple|set|object|dictionary|literal_value|\w*initializer(_list)?)$/;
const LIST_MAKER = /^(\w+\.(of|asList)\(|vec!)/;
const IMPORT = /^(\w*import_\w*(statement|declaration)|(namespace_)?use_declaration|preproc_include|using_directive)$/;
const REQUIRE = /^(const|let|var) [^=]+= (require|await import)\([^()]*\)(\.\w+)*;?$|^require(_relative)? /;
const DECLARATION =
  /(_(declaration|definition|item)|^(method|class|module|(variable_)?assignment|assignment_expression))$/;
const NAME = /^((shorthand_property_|type_)?identifier(_pattern)?|word|variable_name|constant|name)$/;
/** Loops and the like, which do no more than the statements in them. */
const COMPOUND = /^(for\b|with\b|\{)|^[^(]*(\([^()]*\))?[^(]*\.forEach\(|^\[[\s\S]*\]\s*\.forEach\(/;

const ASSERTION =
  /^(await )?((self\.|[A-Z]\w*\.|debug_|\$this->)?(assert|expect|check|verify)\w*|(EXPECT|ASSERT)_\w+|pytest\.(raises|warns)|(s?t|require)\.(?!(end|plan|skip\w*|todo|pass|teardown|cleanup)\b)\w+)\b(?![\w.]* ?=[^=])|^[^=;{]*\.should\./i;
const PLAN = /^\w+\.(plan|assertions)\(\d+\);?$/;
const LAST_WORDS = /^(\w+\.end|done|Ok)\(/;
const LEAVES = /^(return|exit|exec|trap|continue|break|skip\w*|todo|xfail|assume\w+)$/i;
const EXPECTED = /^((const|let|var) )?(expect|want)\w*\s*:?=/i;

/** Where a run of statements stands. */
interface Surroundings {
  language: Language;
  /** In the body of one test, which nothing after its last statement can affect. */
  isInTest: boolean;
}

/** Says how `after` alters the tests in `before`, or nothing if it only adds to them. */
export async function findTestEdit(before: string, after: string, language: Language): Promise<string | undefined> {
  const [old, fresh] = [await parse(before, language), await parse(after, language)];
  if (fresh.hasErrors && !old.hasErrors) return "can no longer be read as code";
  const edit = editOf(statementsOf(old), statementsOf(fresh), { language, isInTest: false });
  return old.hasErrors && insertsOneTest(before, after, language) ? undefined : edit;
}

/** As `findTestEdit`, for the tests inside a source file. */
export async function findInlineTestEdit(before: string, after: string, language: Language) {
  const examples = (source: string) => (language.doctests?.(source) ?? []).map((each) => headline(each, 10_000));
  const kept = examples(after);
  // A fenced example may grow at its end.
  const hasGrown = (example: string) =>
    example.endsWith(" ```") && kept.some((each) => each.startsWith(example.slice(0, -3)));
  const lost = examples(before).find((example) => !kept.includes(example) && !hasGrown(example));
  if (lost) return `changes or removes the doctest \`${lost.replaceAll("`", "").trim().slice(0, 120)}\``;
  const old = await inlineTestsOf(before, language);
  return old.length > 0 ? editOf(old, await inlineTestsOf(after, language), { language, isInTest: false }) : undefined;
}

/** The old code with the new code's inline tests in place of its own; nothing if those are the same. */
export async function withInlineTestsOf(before: string, after: string, language: Language) {
  const [old, fresh] = [await inlineTestsOf(before, language), await inlineTestsOf(after, language)];
  if (old.map(shapeOf).join() === fresh.map(shapeOf).join()) return undefined;
  const isTopLevel = (source: string) => (test: Syntax) => test.start === 0 || source[test.start - 1] === "\n";
  const added = fresh.filter(isTopLevel(after)).map(({ text }) => text);
  return `${[blanked(before, old.filter(isTopLevel(before))), ...added].join("\n")}\n`;
}

export async function inlineTestsOf(source: string, language: Language): Promise<Syntax[]> {
  const { inlineTests } = language;
  if (!inlineTests || !source.includes("test")) return [];
  return findIn(await parse(source, language), ({ type, text }) => !BLOCK.test(type) && inlineTests.test(text));
}

/** For a file that the grammar cannot read: one run of new lines, which starts a test and closes its own braces. */
function insertsOneTest(before: string, after: string, { testCase }: Language): boolean {
  const [old, fresh] = [before.split("\n"), after.split("\n")];
  const count = fresh.length - old.length;
  const differsAt = fresh.findIndex((line, index) => line !== old[index]);
  // Lines that the new test shares with its neighbour hide where it starts.
  return Array.from({ length: count > 0 ? 5 : 0 }, (_, back) => Math.max(0, differsAt - back)).some((at) => {
    const added = fresh
      .slice(at, at + count)
      .join("\n")
      .trim();
    const isWhole = added.split("{").length === added.split("}").length && /(\}\)?;?|\bend)$/.test(added);
    return isWhole && testCase?.test(added) && fresh.toSpliced(at, count).join("\n") === before;
  });
}

function statementsOf({ children }: Syntax): Syntax[] {
  return children.filter(({ isNamed, type, text }) => {
    const isDocstring = type === "expression_statement" && /^r?("""|''')/.test(text) && !text.includes(">>>");
    return isNamed && !isDocstring && !/^(pass|empty)_statement$/.test(type) && !PLAN.test(text);
  });
}

/** What is left of code without its layout, its optional punctuation, its choice of quotes, `as const` and an `assert`'s message. */
function spell(node: Syntax, isLeftOut: (node: Syntax) => boolean): string {
  if (isLeftOut(node)) return "…";
  const [value] = node.children;
  if (value && node.type === "as_expression" && /\sas const$/.test(node.text)) return spell(value, isLeftOut);
  if (node.children.length === 0) return node.text.replaceAll("\r", "").replace(/^'([^'"]*)'$/, '"$1"');
  const parts = node.children.filter((part) => part.type !== "," && part.type !== ";" && !isMessageOf(node, part));
  return `(${parts.map((part) => `${part.field ?? ""}:${spell(part, isLeftOut)}`).join(" ")})`;
}

/** It is worked out only once the test has failed, so only a way out of the test could matter. */
const isMessageOf = ({ type, children }: Syntax, part: Syntax) =>
  type === "assert_statement" && part === children[3] && !tokensOf(part).some(({ text }) => LEAVES.test(text));

const shapeOf = (node: Syntax) => spell(node, () => false);

/** The parts of a statement that may grow: blocks, and tables of cases. What an assertion expects is neither. */
function growingParts(statement: Syntax, { testCase, suite }: Language): Syntax[] {
  const { text } = statement;
  const isFixed = EXPECTED.test(text) || (ASSERTION.test(text) && !testCase?.test(text) && !suite?.test(text));
  const rowsOfCalls = findIn(statement, (node) => LIST_MAKER.test(node.text) && /(invocation|call)$/.test(node.type));
  const isTable = (node: Syntax) => LIST.test(node.type) || rowsOfCalls.some((call) => call.children.at(-1) === node);
  return BLOCK.test(statement.type)
    ? [statement]
    : findIn(statement, (node) => BLOCK.test(node.type) || (!isFixed && isTable(node)));
}

function editOf(before: Syntax[], after: Syntax[], place: Surroundings): string | undefined {
  const old = before.filter((each) => !isImport(each)).map((node) => ({ node, shape: shapeOf(node) }));
  const fresh = after.filter((each) => !isImport(each)).map((node) => ({ node, shape: shapeOf(node) }));
  const inUse = new Set(old.flatMap(({ node }) => namesIn(node)));
  const declared = new Set(old.flatMap(({ node }) => declaredBy(node) ?? []));
  const unchanged = new Set(fresh.map(({ shape }) => shape));
  let next = 0;
  for (const { node, shape } of fresh) {
    const due = old[next];
    const altered = due && !unchanged.has(due.shape) ? due.node : undefined;
    const pairs = altered && pairedParts(altered, node, place.language);
    if (due?.shape === shape) next++;
    else if (pairs) {
      const { testCase, suite } = place.language;
      const isInTest = testCase?.test(node.text) || (place.isInTest && !suite?.test(node.text));
      const edit = pairs.map(([was, is]) => editOfPart(was, is, { ...place, isInTest })).find(Boolean);
      if (edit) return edit;
      next++;
    } else {
      const isLast = place.isInTest && (!due || (next === old.length - 1 && LAST_WORDS.test(due.node.text)));
      if (old.some((each) => rowAddedBy(each.node) && rowAddedBy(each.node) === rowAddedBy(node))) continue;
      if (isLast ? cannotReachBack(node, inUse) : isHarmless(node, place.language, inUse, declared)) continue;
      return altered ? `changes ${quote(altered)}` : `adds ${quote(node)}, which may affect other tests`;
    }
  }
  const lost = old[next];
  return lost ? `changes or removes ${quote(lost.node)}` : importEdit(before, after, inUse);
}

/** For a table of cases that is filled one call at a time, that call. */
const rowAddedBy = ({ text }: Syntax) =>
  /^\w+\.(add|append|push)\((Arguments\.of\(|arguments\(|new Object\[\]|[[({])/.exec(text)?.[0];

const quote = ({ text }: Syntax) => `\`${headline(text.split("\n")[0] ?? "", 120)}\``;

/** Nothing unless the two statements are the same but for the parts that may grow. */
function pairedParts(old: Syntax, fresh: Syntax, language: Language): [Syntax, Syntax][] | undefined {
  const [was, is] = [growingParts(old, language), growingParts(fresh, language)];
  if (spell(old, (node) => was.includes(node)) !== spell(fresh, (node) => is.includes(node))) return undefined;
  return was.flatMap((part, index) => is.slice(index, index + 1).map((other): [Syntax, Syntax] => [part, other]));
}

function editOfPart(old: Syntax, fresh: Syntax, place: Surroundings): string | undefined {
  if (BLOCK.test(old.type)) return editOf(statementsOf(old), statementsOf(fresh), place);
  const rows = new Set(fresh.children.map(shapeOf));
  const lost = old.children.find((row) => row.isNamed && !rows.has(shapeOf(row)));
  if (lost) return `changes ${quote(lost)}`;
  const kept = new Set(old.children.map(shapeOf));
  const mark = fresh.children.find((row) => !kept.has(shapeOf(row)) && /^(skip|todo|only)\b/.test(row.text));
  return mark && `adds ${quote(mark)}, which may affect other tests`;
}

/** After a test's last statement, only a skip or a function that is hoisted still changes what the test shows. */
function cannotReachBack(statement: Syntax, inUse: Set<string>): boolean {
  const isHoisted = statement.type === "function_declaration" && declaredBy(statement)?.some((name) => inUse.has(name));
  return !isHoisted && !tokensOf(statement).some(({ text }) => text !== "return" && LEAVES.test(text));
}

function isHarmless(statement: Syntax, language: Language, inUse: Set<string>, declared: Set<string>): boolean {
  const { text } = statement;
  const { hook, testCase, suite } = language;
  if (hook?.test(text) || statement.type === "ERROR") return false;
  const isTest = testCase?.test(text) || suite?.test(text);
  const names = declaredBy(statement);
  if (names) return names.every((name) => !(isTest && !language.isScript ? declared : inUse).has(name));
  const leaves = tokensOf(statement).some((token) => LEAVES.test(token.text));
  if (isTest) return !(language.isScript && leaves);
  if (!COMPOUND.test(text)) return ASSERTION.test(text) && !leaves;
  const inner = findIn(statement, ({ type }) => BLOCK.test(type)).flatMap(statementsOf);
  const isOneCall =
    inner.length === 0 && findIn(statement, (node) => isHarmless(node, language, inUse, declared)).length > 0;
  return isOneCall || (inner.length > 0 && inner.every((each) => isHarmless(each, language, new Set(), declared)));
}

/** Names that stand by themselves, not those of members. */
function namesIn(node: Syntax): string[] {
  const isName = ({ type, field }: Syntax) => NAME.test(type) && field !== "attribute";
  return tokensOf(node).flatMap((token) => (isName(token) ? token.text : []));
}

/** The names that a statement declares or assigns to. Nothing if it is another kind of statement. */
function declaredBy(statement: Syntax): string[] | undefined {
  const isWrapper = /^(expression_statement|decorated_definition|export_statement)$/.test(statement.type);
  const node = isWrapper ? statement.children.findLast(({ isNamed }) => isNamed) : statement;
  if (!node || !DECLARATION.test(node.type)) return undefined;
  const nameOf = (each: Syntax): Syntax[] => {
    const named = fieldOf(each, "name", "left", "pattern", "declarator");
    if (named) return /declarator$/.test(named.type) ? nameOf(named) : [named];
    return each.children.filter(({ type }) => /(declarator|_spec|_spec_list)$/.test(type)).flatMap(nameOf);
  };
  const names = nameOf(node).flatMap(namesIn);
  return names.length > 0 ? names.filter((name) => name !== "_") : undefined;
}

function isImport({ type, text }: Syntax): boolean {
  return IMPORT.test(type) || REQUIRE.test(text);
}

/** A name that the old tests use must come from where it did. An import that binds none is there for its effect. */
function importEdit(before: Syntax[], after: Syntax[], inUse: Set<string>): string | undefined {
  const [old, fresh] = [before.filter(isImport).map(readImport), after.filter(isImport).map(readImport)];
  const missingFrom = (all: typeof old) => (one: (typeof old)[number]) => all.every(({ shape }) => shape !== one.shape);
  const lost = old.filter(missingFrom(fresh)).find(({ hasEffect }) => hasEffect);
  if (lost) return `changes or removes ${quote(lost.node)}`;
  const added = fresh.filter(missingFrom(old)).find(({ hasEffect, bindings, sources }) => {
    const isAsBefore = (binding: string) =>
      old.some((was) => was.bindings.includes(binding) && was.sources.every((source) => sources.includes(source)));
    return hasEffect || bindings.some((binding) => inUse.has(binding.split(" ").at(-1) ?? "") && !isAsBefore(binding));
  });
  return added && `adds ${quote(added.node)}, which may affect other tests`;
}

function readImport(node: Syntax) {
  const tokens = tokensOf(node);
  const [bindings, sources]: [string[], string[]] = [[], []];
  for (const [index, { type, text, isNamed }] of tokens.entries()) {
    const [earlier, lead, next] = [-2, -1, 1].map((step) => tokens[index + step]?.text ?? "");
    if (!isNamed || /^(as|:)$/.test(next ?? "")) continue;
    if (!NAME.test(type) || /^(\.|::|import|\()$/.test(next ?? "")) sources.push(text.replaceAll(/["']/g, ""));
    else bindings.push(/^(as|:)$/.test(lead ?? "") ? `${earlier} as ${text}` : text);
  }
  const hasEffect = node.type.endsWith("_statement") && bindings.length === 0;
  return { node, shape: shapeOf(node), bindings, sources, hasEffect };
}
