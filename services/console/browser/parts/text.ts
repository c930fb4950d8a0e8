import { formatTokens, formatUsd } from "#shared/app/figures.js";

const ESCAPE = "\u001b";
const TERMINAL_COLOURS = new RegExp(`${ESCAPE}\\[[\\d;?]*[A-Za-z]`, "g");
/** Control characters but for tab and newline, and the marks that reorder or hide text. */
const UNSEEN = /(?![\t\n])[\p{Cc}\u200b\u2028-\u202e\u2060-\u2069\ufeff]/gu;

/** Names each character that would act unseen, so that a reviewer sees what a compiler will. */
export function revealed(text: string): string {
  const nameOf = (character: string) => `‹U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`;
  return text.replace(/\r(?=\n|$)/g, "").replace(UNSEEN, nameOf);
}

/** Text from a repo, a command or a model, without the colours that it had in a terminal. */
export function readable(text: string): string {
  return revealed(text.replace(TERMINAL_COLOURS, "").replace(/\r(?!\n)/g, "\n"));
}

export function spaced(name: string): string {
  return name.replaceAll("_", " ");
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function compact(count: number): string {
  return count < 10_000 ? formatTokens(count) : COMPACT.format(count);
}

interface Spent {
  input_tokens: number;
  output_tokens: number;
  usd: number;
}

export const tokensOf = ({ input_tokens, output_tokens }: Spent) => input_tokens + output_tokens;

/** Money where the provider has prices, and tokens where it has none. */
export function costOf(spent: Spent): string {
  return spent.usd > 0 ? formatUsd(spent.usd) : `${compact(tokensOf(spent))} tokens`;
}
