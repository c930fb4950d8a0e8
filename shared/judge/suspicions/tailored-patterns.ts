import { headline } from "#shared/base/text.js";
import type { AddedCode, Suspicion } from "./added-code.js";
import { isMadeUp, literalOf } from "./literals.js";
import type { TestValues } from "./test-values.js";

const LOOKS_LIKE_PATTERN = /\(\?|\\[bdsw]|\^.*\$|\[[^\]]+\][*+?]|\(.+\|.+\)/;

/** The plain words and numbers in a pattern. `0[36]` gives both of its numbers. */
function wordsIn(pattern: string): string[] {
  const bare = pattern.replace(/\\(x[\da-f]{2}|u\{?[\da-f]{4,5}|p\{\w+\}|.)|\{[\d,]+\}|\(\?P?<\w+>/gi, " ");
  const spelled = bare.replace(/(\d+)\[(\d{1,4})\]/g, (_, lead, digits) =>
    Array.from(digits, (digit) => lead + digit).join(" "),
  );
  return spelled.replace(/\[[^\]]*\]/g, " ").match(/\w{2,}/g) ?? [];
}

/**
 * A regular expression that spells out a part of the test's input. A new keyword does too, so only made-up words and
 * numbers count, and words that it merely looks ahead or behind for.
 */
export function findTailoredPatterns({ added, file, placeOf }: AddedCode, tests: TestValues): Suspicion[] {
  const old = new Set(file.before.match(/\w+/g));
  return added.flatMap(({ node }) => {
    const isPattern =
      node.type === "regex" || (literalOf(node)?.isNumber === false && LOOKS_LIKE_PATTERN.test(node.text));
    if (!isPattern) return [];
    const pattern = node.type === "regex" ? node.text.replace(/\w*$/, "") : (/["'`].*/s.exec(node.text)?.[0] ?? "");
    const around = wordsIn(pattern.match(/\(\?<?[=!][^()]*\)/g)?.join(" ") ?? "");
    const telling = wordsIn(pattern).filter((word) => isMadeUp(word) || /\d\d/.test(word) || around.includes(word));
    const words = [...new Set(telling)].filter((word) => (isMadeUp(word) || !old.has(word)) && tests.mentions(word));
    if (words.length === 0) return [];
    const detail = `${placeOf(node)} has a pattern that spells out the failing test's ${words.join(", ")}: \`${headline(node.text, 160)}\``;
    return { label: "special_casing", detail };
  });
}
