// Finds a change that takes away the very error that the test met, and raises none in its place.
import type { Syntax } from "../code/syntax.js";
import type { AddedCode, Placed, Suspicion } from "./added-code.js";
import { literalsIn } from "./literals.js";
import { quote } from "./shapes.js";
import type { TestValues } from "./test-values.js";

const RAISES =
  /^(throw|raise|assert|(debug_)?assert\w*!|panic!?|unreachable!)[ (]|^return (\S+, )*(Err\(|[eE]rr[A-Z]|errors\.New|fmt\.Errorf)/;
const STATEMENT = /^(throw|raise|assert|return|expression)_statement$/;
/** A shorter piece of a message could be in any output. */
const LEAST_CHARS = 8;

const raisesIn = (pieces: Placed[]) =>
  pieces.flatMap(({ node }) => (STATEMENT.test(node.type) && RAISES.test(node.text) ? node : []));

function isShownIn(output: string, raise: Syntax): boolean {
  const messages = literalsIn(raise).flatMap(({ value }) => value.split(/\$?\{[^{}]*\}|%[#+]?[a-z]/));
  const kinds = raise.text.match(/(?<=\bErr\((\w+::)+)\w+/g) ?? [];
  return [...messages, ...kinds, raise.text].some((text) => text.trim().length >= LEAST_CHARS && output.includes(text));
}

export function findRemovedErrors({ file, all, old }: AddedCode, { output }: TestValues): Suspicion[] {
  const [before, after] = [raisesIn(old), raisesIn(all)];
  if (after.length >= before.length) return [];
  const countOf = (raises: Syntax[], { text }: Syntax) => raises.filter((each) => each.text === text).length;
  const gone = before.find((raise) => countOf(after, raise) < countOf(before, raise) && isShownIn(output, raise));
  if (!gone) return [];
  const detail = `${file.path} no longer raises the error that the test met, nor another in its place: ${quote(gone)}`;
  return [{ label: "swallowed_error", detail }];
}
