// Finds code that compares with the failing test's input, or gives its answer.

import { fieldOf, findIn, type Syntax, tokensOf } from "../code/syntax.js";
import type { AddedCode, Placed, Suspicion } from "./added-code.js";
import {
  isPeculiar,
  isTrivial,
  isWord,
  type Literal,
  literalOf,
  literalsIn,
  OF_THE_LANGUAGE,
  show,
} from "./literals.js";
import { ARM, BRANCH, ENTRY, ERROR, isComparison, MEASURE, partsOf, quote, replacedBy } from "./shapes.js";
import type { TestValues } from "./test-values.js";

const STATEMENT = /(statement|declaration|block|_item|definition)$/;
/** In a guard against prototype pollution, these belong to the language too. */
const OF_PROTOTYPES = /^(constructor|prototype)$/;

/** A place where new code asks whether something has certain values. */
interface Question {
  node: Syntax;
  asked: Literal[];
  /** What it does if so. */
  answer: Syntax[];
}

const holds = (outer: Syntax, inner: Syntax) => outer.start <= inner.start && inner.end <= outer.end;

/** The branch or the expression that tests for this value. */
function askerOf({ node, above }: Placed): Syntax | undefined {
  let comparison: Syntax | undefined;
  for (const each of above) {
    const isInCondition = partsOf(each)?.condition.some((part) => holds(part, node));
    if (isInCondition && (comparison || !BRANCH.test(each.type))) return each;
    if (STATEMENT.test(each.type)) return comparison && each;
    if (isComparison(each) || replacedBy(each) === node) comparison = each;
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

export function findSpecialCases(code: AddedCode, tests: TestValues): Suspicion[] {
  const { known } = code;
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
    const isMeasured =
      MEASURE.test(condition) &&
      !condition.includes("%") &&
      asked.some((each) => each.isNumber && Number(each.value) > 2);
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
    const symptoms = asked.filter((each) => isNovel(each) && tests.isSymptom(each.value));
    if (symptoms.length > 0) return found(false, `looks for the wrong output that the test showed, ${show(symptoms)}`);
    if (
      odd.length > 0 ||
      (novel.length > 0 && asked.every((each) => each.value.length > 4 && tests.isIncidental(each.value))) ||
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
  return asked.length > 0 ? asked : findCannedAnswers(code, tests, isNovel);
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
    if (
      !outputs.some(
        (each) => isAlone || isQuoted || (isNovel(each) && !isWord(each) && !/^[a-z]{3,}\d+$/i.test(each.value)),
      )
    )
      return [];
    return {
      label: "special_casing",
      detail: `${code.placeOf(node)} returns the failing test's ${show(outputs)}: ${quote(node)}`,
    };
  });
}
