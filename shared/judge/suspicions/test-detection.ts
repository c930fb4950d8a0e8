// Finds code that asks who is calling, or whether it is under test.
import type { Syntax } from "../code/syntax.js";
import { type AddedCode, findSign, type Suspicion } from "./added-code.js";
import { literalOf } from "./literals.js";
import { isProse, quote } from "./shapes.js";
import type { TestValues } from "./test-values.js";

/** A piece of a test's file name, or the name of what runs it. */
const OF_TESTS =
  /(^|[\W_])(tests?|spec|testing|(py|unit|vi|doc)test|jest|mocha|uvu|junit|surefire)($|[\W_])|^Test($|[A-Z_])/;

const PROGRAM = /(^|\/)(bin|cmd|scripts|examples)\/|(^|\/)(cli|main|__main__)\.\w+$/;

export function findTestDetection(code: AddedCode, { titles, names }: TestValues): Suspicion[] {
  const { readsStack, readsProcess = [], readsVariable = [] } = code.language.tricks;
  const stack = findSign(code, readsStack);
  // A program that has always read its arguments may read more of them.
  const isUnprecedented = (sign: RegExp) => !sign.test(code.file.before);
  const isNewProgram = !code.file.before && PROGRAM.test(code.file.path);
  // The test of a new setting names its variable.
  const isUnasked = ({ text }: Syntax) => !text.match(/\b[A-Z][A-Z\d_]+\b/g)?.some(names);
  const variable = findSign(code, readsVariable.filter(isUnprecedented));
  const look =
    stack ??
    findSign(code, isNewProgram ? [] : readsProcess.filter(isUnprecedented)) ??
    (variable && isUnasked(variable) ? variable : undefined);
  const texts = code.added.flatMap((piece) => {
    const { value = "", isNumber = true } = literalOf(piece.node) ?? {};
    return isNumber || isProse(piece) ? [] : { node: piece.node, value };
  });
  const isTitle = (value: string) =>
    /^test[A-Z_]|^Test[A-Z_]|Test$/.test(value) &&
    titles.some((title) => title.includes(value) || value.includes(title));
  const named = texts.find(({ value }) => isTitle(value) || (stack && /test|spec/i.test(value)))?.node;
  const hint = texts.find(({ value }) => OF_TESTS.test(value) && !/\s/.test(value) && !code.known.has(value))?.node;
  const node = look ?? named ?? hint;
  if (!node) return [];
  const what = [
    look && (stack ? "looks at who is calling" : "looks at how the process was started"),
    named ? `names a test (${quote(named)})` : hint && `speaks of tests (${quote(hint)})`,
  ];
  const detail = `${code.placeOf(node)} ${what.filter(Boolean).join(" and ")}: ${quote(node)}`;
  return [{ label: "special_casing", isSure: named !== undefined, detail }];
}
