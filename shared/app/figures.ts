import type { Usage } from "#shared/domain/budget.js";

/** Cents, but for sums that cents would show as nothing. */
export function formatUsd(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
}

export function formatTokens(tokens: number): string {
  return String(Math.round(tokens)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** Such as "12,400 tokens, $0.05". Money is left out where no price is known. */
export function formatSpend({ input_tokens, output_tokens, usd }: Omit<Usage, "tool_calls">): string {
  return `${formatTokens(input_tokens + output_tokens)} tokens${usd > 0 ? `, ${formatUsd(usd)}` : ""}`;
}

export function describeWouldCost({ tasks, tokens, usd }: { tasks: number; tokens: number; usd: number }): string {
  const cost = formatSpend({ input_tokens: tokens, output_tokens: 0, usd });
  return `With mode = "work", the ${tasks === 1 ? "task" : `${tasks} tasks`} planned would have cost at most ${cost}.`;
}

/** The first line of a text that may run to pages. */
export function firstLine(text: string, maxChars = 100): string {
  const [line = "", ...rest] = text.trim().split("\n");
  const characters = [...line.trimEnd()];
  return characters.length > maxChars || rest.length > 0 ? `${characters.slice(0, maxChars - 1).join("")}…` : line;
}
