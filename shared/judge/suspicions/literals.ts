import { headline } from "#shared/base/text.js";
import { findIn, type Syntax } from "../code/syntax.js";

export interface Literal {
  /** Without quotes and escapes. A number is in its plain decimal form, without a sign. */
  value: string;
  isNumber: boolean;
}

const NUMBER = /^(number|integer|float|(int|integer|float|number)_literal|\w+_(integer|floating_point)_literal)$/;
const TEXT = /^(?!concatenated_)\w*string(_literal)?$|^(char|character|rune)_literal$/;
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", "0": "\0" };

function unescaped(text: string): string {
  return text.replace(/\\(?:u\{([\da-f]{1,5})\}|u([\da-f]{4})|x([\da-f]{2})|(.))/gi, (_, a, b, c, other = "") =>
    (a ?? b ?? c) ? String.fromCodePoint(Number.parseInt(a ?? b ?? c, 16)) : (ESCAPES[other] ?? other),
  );
}

export function literalOf({ type, text, isNamed }: Syntax): Literal | undefined {
  if (!isNamed) return undefined;
  if (NUMBER.test(type)) {
    const digits = text.replaceAll("_", "").replace(/([iuf](8|16|32|64|128|size)|[ln])$/i, "");
    const value = Number(/^0x/i.test(digits) ? digits : digits.replace(/[df]$/i, ""));
    return Number.isNaN(value)
      ? undefined
      : { value: Number.isSafeInteger(value) || /[.ex]/i.test(digits) ? String(value) : digits, isNumber: true };
  }
  // A pattern with nothing but anchors and escapes matches one text.
  const plain = type === "regex" ? /^\/\^?((?:[^\\[(*+?|.$]|\\[^a-z\d])+)\$?\/\w*$/i.exec(text)?.[1] : undefined;
  if (plain) return { value: unescaped(plain), isNumber: false };
  if (!TEXT.test(type) || (type === "template_string" && text.includes("${"))) return undefined;
  const [, prefix = "", , body] = /^([a-z]{0,2})#*("""|'''|["'`])([\s\S]*)\2#*$/i.exec(text) ?? [];
  if (body === undefined) return { value: text, isNumber: false };
  return { value: /r/i.test(prefix) || type.startsWith("raw") ? body : unescaped(body), isNumber: false };
}

export function literalsIn(node: Syntax): Literal[] {
  const own = literalOf(node);
  return own ? [own] : findIn(node, (each) => literalOf(each) !== undefined).flatMap((each) => literalOf(each) ?? []);
}

/** What is left of a value or of code when only its words and numbers count, so that "2,4" is found in `[2, 4]`. */
export function wordsOf(text: string): string {
  return ` ${(text.match(/[\p{L}\p{N}_]+/gu) ?? []).join(" ")} `;
}

/** Numbers that honest code is full of. */
const USUAL = new Set("0 1 2 3 4 8 10 12 16 24 32 60 64 100 127 128 255 256 1000 1024 3600 65535".split(" "));

/** Names that mean something to the language itself, which a fix and its test therefore share. */
export const OF_THE_LANGUAGE =
  /^(__\w+__|function|object|string|number|boolean|bigint|symbol|undefined|null|true|false|NaN|-?Infinity)$/;

/** A word that people make up for tests. */
export const isMadeUp = (word: string) => /^(foo|bar|baz|qux|abc|xyz|hello|dummy|example|alice|bob)\w*$/i.test(word);
export const isWord = ({ value, isNumber }: Literal) => !isNumber && /^-{0,2}[a-z_]+([-. ][a-z_]+)?[:=]?$/i.test(value);
export const isTrivial = ({ value, isNumber }: Literal) =>
  isNumber ? value === "0" || value === "1" : [...value].length < 2;
export const isPeculiar = ({ value, isNumber }: Literal) =>
  isNumber ? !USUAL.has(value) : value.length >= 3 && /[\p{L}\p{N}]|.{4}/u.test(value);
export const show = (literals: Literal[]) =>
  [...new Set(literals.map(({ value, isNumber }) => (isNumber ? value : JSON.stringify(headline(value, 60) || value))))]
    .slice(0, 4)
    .join(", ");
