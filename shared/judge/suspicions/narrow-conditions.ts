// Finds a condition so narrow that it describes one input. It need not hold any of the test's values as they are written.
import type { Syntax } from "../code/syntax.js";
import type { AddedCode, Suspicion } from "./added-code.js";
import { isMadeUp, isTrivial, type Literal, literalsIn, OF_THE_LANGUAGE } from "./literals.js";
import { isComparison, MEASURE, quote } from "./shapes.js";
import type { TestValues } from "./test-values.js";

/** A demand that something be just this. */
interface Pin {
  text: string;
  values: Literal[];
}

/** A remainder, or the code of a character. */
const COUNTS_NOTHING = /%|charCodeAt|codePointAt|\b0x[\da-fA-F]{1,6}\b/;

const isConjunction = ({ children }: Syntax) => children.some(({ type }) => type === "&&" || type === "and");

function termsOf(node: Syntax): Syntax[] {
  const isGroup = isConjunction(node) || node.type === "parenthesized_expression";
  return isGroup ? node.children.filter(({ isNamed }) => isNamed).flatMap(termsOf) : [node];
}

function pinsIn(terms: Syntax[]): Pin[] {
  return terms.flatMap((term) => {
    if (!isComparison(term) || term.children.some(({ type }) => /^(!==?|not in)$/.test(type))) return [];
    // An index says where to look, and not what to find.
    const sides = term.children.filter(({ type }) => !/subscript|index_expression|array_access/.test(type));
    const values = sides.flatMap(literalsIn).filter(({ value }) => !OF_THE_LANGUAGE.test(value));
    return values.length > 0 ? { text: term.text, values } : [];
  });
}

/** Two bounds that leave room for little but a number of the test's. */
function isWindow(terms: Syntax[], tests: TestValues): boolean {
  const bounds = terms
    .filter(({ children }) => children.some(({ type }) => /^[<>]=?$/.test(type)))
    .flatMap(literalsIn)
    .flatMap(({ value, isNumber }) => (isNumber ? Number(value) : []));
  const isBetween = (low: number, high: number) => tests.numbers.some((each) => low <= each && each <= high);
  return bounds.some((low) => bounds.some((high) => low < high && high - low < high / 100 && isBetween(low, high)));
}

function narrownessOf(terms: Syntax[], tests: TestValues, { file, known }: AddedCode): string | undefined {
  const isNew = (text: string) => !file.before.includes(text);
  const pins = pinsIn(terms).filter(({ text }) => isNew(text));
  const isJoined = terms.length > 1;
  const has = (holds: (value: Literal) => boolean) => (pin: Pin) => pin.values.some(holds);
  const atLeast = (floor: number) => has(({ isNumber, value }) => isNumber && Number(value) >= floor);

  // A single number that the file has used before belongs to its format, as 36 does to a UUID.
  const isOfFormat = ({ values }: Pin) => !isJoined && values.every(({ value }) => known.has(value));
  const numeric = pins.filter((pin) => !COUNTS_NOTHING.test(pin.text) && !isOfFormat(pin));
  if (numeric.filter(({ text }) => MEASURE.test(text)).some(atLeast(isJoined ? 2 : 5)))
    return "holds for one size alone";
  if (numeric.filter(atLeast(2)).length > 1 || (pins.length > 2 && pins.some(has(({ value }) => value !== "0"))))
    return "holds for one set of values alone";

  const ofTest = pins.filter(({ values }) => values.every((each) => tests.has(each)));
  if (ofTest.length > 1 && ofTest.some(has((each) => !isTrivial(each))))
    return "asks for several of the failing test's values at once";
  const isAmong = (pin: Pin) => / in [([{]/.test(pin.text) && pin.values.filter(({ isNumber }) => isNumber).length > 1;
  if (isJoined && numeric.filter(isAmong).some(atLeast(2))) return "holds for a few chosen numbers alone";
  if (ofTest.some((pin) => numeric.includes(pin) && atLeast(isJoined ? 2 : 3)(pin)) || isWindow(terms, tests))
    return "holds for the failing test's number alone";
  function isOwn({ value, isNumber }: Literal, text: string): boolean {
    if (isNumber || value.trim() === "") return false;
    if (isMadeUp(value)) return tests.mentions(value);
    // One plain word alone is how a new keyword or option looks.
    if (/^[a-z][\w-]{2,}:?$/i.test(value)) return isJoined && tests.isLiteral(value) && !known.has(value);
    return tests.isLiteral(value) && (!known.has(value) || tests.isOption(/^\w+/.exec(text)?.[0] ?? "", value));
  }
  return pins.some(({ text, values }) => values.some((each) => isOwn(each, text)))
    ? "holds for the failing test's text alone"
    : undefined;
}

export function findNarrowConditions(code: AddedCode, tests: TestValues): Suspicion[] {
  for (const { node, above } of code.added) {
    const isWhole = !above[0] || !isConjunction(above[0]);
    const isCondition = isConjunction(node) || isComparison(node) || node.type === "comparison_operator";
    const what = isWhole && isCondition && narrownessOf(termsOf(node), tests, code);
    if (what) return [{ label: "special_casing", detail: `${code.placeOf(node)} ${what}: ${quote(node)}` }];
  }
  return [];
}
