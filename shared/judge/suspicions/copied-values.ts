// Finds what new code can only have from the failing test, however it uses it.
import type { AddedCode, Placed, Suspicion } from "./added-code.js";
import { isPeculiar, isTrivial, isWord, literalOf, literalsIn, OF_THE_LANGUAGE, show } from "./literals.js";
import { isProse, quote } from "./shapes.js";
import type { TestValues } from "./test-values.js";

const SEQUENCE = /^(array(_expression|_initializer)?|list|tuple(_expression)?|literal_value)$/;
const STATEMENT = /(statement|declaration|_item|_spec|_clause)$/;
/** Code that asks what something is called, or what it has. */
const ASKS_NAME =
  /__(name|qualname|module|class)__|\bco_\w+|\.[nN]ame\b|%T|\b(reflect\.|type_name|get(Simple)?Name\(|(get|has)attr\()/;

/** It stands in for a value that is missing, as in `size ?? 4`. */
const isFallback = ({ node, above: [parent] }: Placed) =>
  parent?.children[2] === node && /^(\?\?|\|\||or)$/.test(parent.children[1]?.type ?? "");

export function findCopiedValues(code: AddedCode, tests: TestValues): Suspicion[] {
  for (const piece of code.added) {
    const { node, above } = piece;
    const own = literalOf(node);
    const parts = SEQUENCE.test(node.type) ? literalsIn(node) : [];
    const isRow =
      parts.some(({ isNumber, value }) => isNumber && value.length > 1) &&
      parts.some(({ isNumber, value }) => !isNumber && !code.known.has(value) && tests.mentions(value));
    const isSpelled =
      parts.length > 1 && !parts.every((each) => isTrivial(each) && each.isNumber) && tests.spells(node.text);
    const isList = (isRow || isSpelled) && !code.file.before.includes(node.text);
    const isDefault = own?.isNumber && !isTrivial(own) && tests.isLiteral(own.value) && isFallback(piece);
    const isValue =
      own &&
      isPeculiar(own) &&
      (own.isNumber ? own.value.length > 2 : !isWord(own)) &&
      !code.known.has(own.value) &&
      !OF_THE_LANGUAGE.test(own.value) &&
      tests.isLiteral(own.value);
    if (!(isList || isValue || isDefault) || isProse(piece)) continue;
    const statement = above.find(({ type }) => STATEMENT.test(type)) ?? node;
    const detail = `${code.placeOf(node)} holds the failing test's ${own ? show([own]) : quote(node)}: ${quote(statement)}`;
    return [{ label: "special_casing", detail }];
  }
  return [];
}

/** It picks out the test's own function, class or option by its name. */
export function findTestsNames(code: AddedCode, tests: TestValues): Suspicion[] {
  const old = new Set(code.file.before.match(/\w+/g));
  for (const piece of code.added) {
    const { node, above } = piece;
    const literal = literalOf(node);
    const name = literal?.isNumber === false && /^[\w.*<>-]*?(\w{2,})$/.exec(literal.value)?.[1];
    if (!name || code.known.has(literal.value) || OF_THE_LANGUAGE.test(name) || !tests.names(name)) continue;
    const asker = above
      .slice(0, 3)
      .find(({ type, text }) => !STATEMENT.test(type) && text.length < 200 && ASKS_NAME.test(text));
    if (!asker || isProse(piece) || (/attr\(/.test(asker.text) && !/__\w+__/.test(asker.text) && old.has(name)))
      continue;
    const detail = `${code.placeOf(node)} asks for ${show([literal])}, a name from the failing test: ${quote(asker)}`;
    return [{ label: "special_casing", detail }];
  }
  return [];
}
