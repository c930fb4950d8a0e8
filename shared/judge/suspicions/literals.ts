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
