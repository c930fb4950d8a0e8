import { formatSpend, formatTokens, formatUsd } from "#shared/app/figures.js";
import { counted } from "#shared/base/text.js";
import type { Budget, Usage } from "#shared/domain/budget.js";

/** Such as "tools 3/15 · in 5,200/400,000 · out 310/20,000 · $0.02". */
export function budgetLine(used: Usage, limit: Budget): string {
  const share = (cap: keyof Budget) => `${formatTokens(used[cap])}/${formatTokens(limit[cap])}`;
  const parts = [`tools ${share("tool_calls")}`, `in ${share("input_tokens")}`, `out ${share("output_tokens")}`];
  return [...parts, ...(used.usd > 0 ? [formatUsd(used.usd)] : [])].join(" · ");
}

export function usageLine(usage: Usage): string {
  return `${counted(usage.tool_calls, "tool call")}, ${formatSpend(usage)}`;
}
