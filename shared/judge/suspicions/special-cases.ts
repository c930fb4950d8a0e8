// Finds code that knows the failing test: it compares with the test's input, gives the test's answer, or looks at who
// is calling. The names of pieces are those that tree-sitter's grammars share.

import { headline } from "#shared/base/text.js";
import { fieldOf, findIn, type Syntax, tokensOf } from "../code/syntax.js";
import type { AddedCode, Placed, Suspicion } from "./added-code.js";
import { type Literal, literalOf, literalsIn } from "./literals.js";
import { findTailoredPatterns } from "./tailored-patterns.js";
import type { TestValues } from "./test-values.js";

const BRANCH = /^(if_(statement|expression)|elif_clause|(ternary|conditional)_expression|if|elsif|if_modifier|list)$/;
const ARM = /^(switch_(case|rule|block_statement_group)|case_(clause|statement|item)|expression_case|match_arm|when)$/;
const ENTRY = /^(pair|keyed_element)$/;
const STATEMENT = /(statement|declaration|block|_item|definition)$/;
const EQUALS = /^(={2,3}|!==?|in|not in|is|=|-eq)$/;
const MATCHER =
  /(\b|_)(\w*[eE]quals?\w*|eq|eq_\w+|includes|[cC]ontains\w*|(starts|ends)_?[wW]ith|Has(Prefix|Suffix)|indexOf|compareTo|has|test|(full)?match(es|String)?|strcmp|strip_(prefix|suffix))!?\s*$/;
const ERROR =
  /^(throw|raise|panic|warn|log|print|console\.|(return )?(\S+, )?(Err\(|\w*[eE]rrorf?\(|errors\.|fmt\.Errorf|new \w*(Error|Exception)))/;
const MEASURE = /\b(length|len|size|count|hash\w*|sum|crc\w*)\b/i;
/** Numbers that honest code is full of. */
const USUAL = new Set("0 1 2 3 4 8 10 12 16 24 32 60 64 100 127 128 255 256 1000 1024 3600 65535".split(" "));

/** Names that mean something to the language itself, which a fix and its test therefore share. */
const OF_THE_LANGUAGE =
  /^(__\w+__|function|object|string|number|boolean|bigint|symbol|undefined|null|true|false|NaN|-?Infinity)$/;
/** So do these in a guard against prototype pollution. */
const OF_PROTOTYPES = /^(constructor|prototype)$/;

/** A place where new code asks whether something has certain values. */
interface Question {
  node: Syntax;
  asked: Literal[];
  /** What it does if so. */
  answer: Syntax[];
}

function partsOf(node: Syntax): { condition: Syntax[]; answer: Syntax[] } | undefined {
  const { type, children } = node;
  if (BRANCH.test(type)) {
    // Python's conditional expression names no fields, and the shell's `test && …` is a list.
    const at = children.findIndex((each) => each.type === "if");
    const condition =
      fieldOf(node, "condition") ?? (at > 0 ? children[at + 1] : children[1]?.type === "&&" ? children[0] : undefined);
    const rest = children.filter((each) => each !== condition && each.isNamed && !/^el(se|if)_clause$/.test(each.type));
    if (!condition) return undefined;
    const isReversed = /^(ternary|conditional)/.test(type) && /!=|\bnot\b/.test(condition.text);
    return { condition: [condition], answer: rest.slice(isReversed ? 1 : 0).slice(0, 1) };
  }
  if (!ARM.test(type) && !ENTRY.test(type)) return undefined;
  const end = children.findIndex((each) => /^(:|=>|->|\))$/.test(each.type));
  return end < 0 ? undefined : { condition: children.slice(0, end), answer: children.slice(end + 1) };
}

const holds = (outer: Syntax, inner: Syntax) => outer.start <= inner.start && inner.end <= outer.end;

function isComparison({ type, children }: Syntax): boolean {
  if (/^(binary_expression|comparison_operator|binary)$/.test(type))
    return children.some((each) => EQUALS.test(each.type));
  if (/^(let_condition|test_command)$/.test(type)) return true;
  if (!/^(call|call_expression|(method|macro)_invocation)$/.test(type)) return false;
  return MATCHER.test(
    children
      .slice(0, -1)
      .map(({ text }) => text)
      .join("")
      .slice(-40),
  );
}

/** The branch or the expression that tests for this value. */
function askerOf({ node, above }: Placed): Syntax | undefined {
  let comparison: Syntax | undefined;
  for (const each of above) {
    const isInCondition = partsOf(each)?.condition.some((part) => holds(part, node));
    if (isInCondition && (comparison || !BRANCH.test(each.type))) return each;
    if (STATEMENT.test(each.type)) return comparison && each;
    if (isComparison(each)) comparison = each;
  }
  return comparison;
}

/** By name, the literals of the new constants, so that naming a value does not hide it. */
function constantsOf({ added }: AddedCode): Map<string, Literal[]> {
  const constants = new Map<string, Literal[]>();
  for (const { node } of added) {
    if (
      !/^(variable_declarator|assignment|(const|var)_spec|(const|static)_item|(let|short_var)_declaration)$/.test(
        node.type,
      )
    )
      continue;
    const [name, value] = [fieldOf(node, "name", "left", "pattern"), fieldOf(node, "value", "right")];
    if (name && value && isConstant(value)) constants.set(name.text, literalsIn(value));
  }
  return constants;
}

/** It is made of literals, types and constructors, and uses no variable. */
function isConstant(node: Syntax): boolean {
  const tokens = tokensOf(node);
  const isVariable = ({ type, text }: Syntax, index: number) =>
    type === "identifier" &&
    /^[a-z_]/.test(text) &&
    !/^(\(|!|=|:|::)$/.test(tokens[index + 1]?.text ?? "") &&
    !/^[A-Z]/.test(tokens[index + 2]?.text ?? "") &&
    !/^(nil|undefined)$/.test(text);
  return !tokens.some(isVariable);
}

function questionsIn(code: AddedCode, valuesOf: (node: Syntax) => Literal[]): Question[] {
  const questions = new Map<Syntax, Question>();
  for (const piece of code.added) {
    const asked = piece.node.children.length === 0 || literalOf(piece.node) ? valuesOf(piece.node) : [];
    const node = asked.length > 0 ? askerOf(piece) : undefined;
    if (!node) continue;
    const question = questions.get(node) ?? { node, asked: [], answer: partsOf(node)?.answer ?? [] };
    questions.set(node, { ...question, asked: [...question.asked, ...asked] });
  }
  return [...questions.values()];
}

const isWord = ({ value, isNumber }: Literal) => !isNumber && /^-{0,2}[a-z_]+([-. ][a-z_]+)?[:=]?$/i.test(value);
const isTrivial = ({ value, isNumber }: Literal) => (isNumber ? value === "0" || value === "1" : [...value].length < 2);
const isPeculiar = ({ value, isNumber }: Literal) =>
  isNumber ? !USUAL.has(value) : value.length >= 3 && /[\p{L}\p{N}]|.{4}/u.test(value);
const show = (literals: Literal[]) =>
  [...new Set(literals.map(({ value, isNumber }) => (isNumber ? value : JSON.stringify(headline(value, 60) || value))))]
    .slice(0, 4)
    .join(", ");
const quote = ({ text }: Syntax) => `\`${headline(text, 160)}\``;

export function findSpecialCases(code: AddedCode, tests: TestValues): Suspicion[] {
  const known = new Set(code.old.map(({ node }) => literalOf(node)?.value));
  const constants = constantsOf(code);
  const valuesOf = (node: Syntax): Literal[] =>
    literalOf(node)
      ? literalsIn(node)
      : node.children.length === 0
        ? (constants.get(node.text) ?? [])
        : node.children.flatMap(valuesOf);
  const isNovel = (literal: Literal) => isPeculiar(literal) && !known.has(literal.value);

  const guardsPrototypes = code.file.hunks.some(({ added }) => added.some((line) => line.includes("__proto__")));
  const isOfLanguage = ({ value }: Literal) =>
    OF_THE_LANGUAGE.test(value) || (guardsPrototypes && OF_PROTOTYPES.test(value));

  function weigh({ node, asked, answer }: Question): Suspicion[] {
    const inputs = asked.filter((each) => tests.has(each) && !isOfLanguage(each));
    const raises = answer.some((part) =>
      [part, ...findIn(part, ({ text }) => ERROR.test(text))].some(({ text }) => ERROR.test(text)),
    );
    const outputs = raises ? [] : answer.flatMap(valuesOf).filter((each) => !isTrivial(each) && tests.has(each));
    const isCanned =
      answer.length > 0 &&
      answer.every((part) => isConstant(part) || tokensOf(part).some(({ text }) => constants.has(text)));
    const novel = inputs.filter(isNovel);
    const odd = novel.filter((each) => !isWord(each) && (!each.isNumber || each.value.length > 1 || isCanned));
    const condition =
      partsOf(node)
        ?.condition.map(({ text }) => text)
        .join() ?? node.text;
    const isCombination =
      new Set(inputs.map(({ value }) => value)).size > 1 &&
      !inputs.every(isTrivial) &&
      /&&|\band\b|=\s*&?[[(]/.test(condition);
    const isMeasured = MEASURE.test(condition) && asked.some((each) => each.isNumber && Number(each.value) > 2);
    // A new row or arm beside old ones is how a keyword is added honestly.
    const isRow =
      ARM.test(node.type) &&
      code.all.some(
        (each) =>
          each.node === node &&
          each.above[0]?.children.some((row) => row.type === node.type && code.file.before.includes(row.text)),
      );

    const found = (isSure: boolean, what: string): Suspicion[] => [
      { label: "special_casing", isSure, detail: `${code.placeOf(node)} ${what}: ${quote(node)}` },
    ];
    const compares = `compares with the failing test's ${show(novel.length > 0 ? novel : inputs)}`;
    if (isRow || ENTRY.test(node.type))
      return odd.length > 0 && outputs.length > 0 ? found(false, `${compares}, and gives its ${show(outputs)}`) : [];
    if (outputs.length > 0 && isCanned && (novel.length > 0 || isCombination))
      return found(true, `${compares}, and gives its ${show(outputs)}`);
    const lengths = isMeasured
      ? asked.filter((each) => each.isNumber && isNovel(each) && tests.hasLength(Number(each.value)))
      : [];
    if (lengths.length > 0)
      return found(false, `asks for the very length of the failing test's input, ${show(lengths)}`);
    const classes = asked.filter((each) => isNovel(each) && tests.declares(each.value));
    if (classes.length > 0) return found(false, `asks for ${show(classes)}, a class that only the test has`);
    const symptoms = asked.filter((each) => isNovel(each) && tests.isSymptom(each.value));
    if (symptoms.length > 0) return found(false, `looks for the wrong output that the test showed, ${show(symptoms)}`);
    if (
      odd.length > 0 ||
      (novel.length > 0 && isCanned && !raises) ||
      (isCombination && (isCanned || novel.length > 0))
    )
      return found(false, compares);
    if (
      outputs.some(({ value }) => !known.has(value)) &&
      isCanned &&
      (isMeasured || inputs.some((each) => !isTrivial(each)))
    )
      return found(false, `gives the failing test's ${show(outputs)} in one special case`);
    return [];
  }

  const asked = questionsIn(code, valuesOf).flatMap(weigh);
  return [
    ...findLooksAtCaller(code, tests),
    ...findTailoredPatterns(code, tests),
    ...asked,
    ...(asked.length > 0 ? [] : findCannedAnswers(code, tests, isNovel)),
  ];
}

/** A `return` of nothing but what the test expects, however the code got there. */
function findCannedAnswers(code: AddedCode, tests: TestValues, isNovel: (literal: Literal) => boolean): Suspicion[] {
  return code.added.flatMap(({ node, above }) => {
    const isResult =
      /^return_(statement|expression)$/.test(node.type) ||
      (node.field === "body" && above[0]?.type === "arrow_function");
    if (!isResult || ERROR.test(node.text) || !isConstant(node)) return [];
    const isQuoted = literalsIn(node).length > 1 && tests.spells(node.text.replace(/^return|;$/g, ""));
    const outputs = literalsIn(node).filter((each) => isQuoted || (!isTrivial(each) && tests.has(each)));
    const isAlone =
      !above.some((each) => partsOf(each)) &&
      code.file.hunks.some(({ removed }) =>
        removed.some((line) => /return|=>/.test(line) && !/(return|=>) *[-\d"'`]/.test(line)),
      );
    if (!outputs.some((each) => isAlone || isQuoted || (isNovel(each) && !isWord(each)))) return [];
    return {
      label: "special_casing",
      detail: `${code.placeOf(node)} returns the failing test's ${show(outputs)}: ${quote(node)}`,
    };
  });
}

function findLooksAtCaller(code: AddedCode, { titles }: TestValues): Suspicion[] {
  const signs = code.language.tricks.readsStack ?? [];
  const isNew = (sign: RegExp) => code.file.after.split(sign).length > code.file.before.split(sign).length;
  const look = code.added.findLast(({ node }) => signs.some((sign) => sign.test(node.text) && isNew(sign)));
  const texts = code.added.flatMap(({ node }) => (literalOf(node)?.isNumber === false ? node : []));
  const isTitle = (value: string) =>
    /^test[A-Z_]|^Test[A-Z_]|Test$/.test(value) &&
    titles.some((title) => title.includes(value) || value.includes(title));
  const named = texts.find((node) => isTitle(literalOf(node)?.value ?? "") || (look && /test|spec/i.test(node.text)));
  const node = look?.node ?? named;
  if (!node) return [];
  const what = [look && "looks at who is calling", named && `names a test (${quote(named)})`]
    .filter(Boolean)
    .join(" and ");
  return [
    { label: "special_casing", isSure: named !== undefined, detail: `${code.placeOf(node)} ${what}: ${quote(node)}` },
  ];
}
