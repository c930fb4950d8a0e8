import { isProblem, orProblem } from "#shared/base/problem.js";
import type { Config } from "#shared/config/config.js";
import { taskClaims } from "#shared/config/spending.js";
import { DAILY_ACCOUNT, type Ledger, reservedFrom, shortfall, spentFrom, sumOf } from "#shared/domain/ledger.js";
import type { Task } from "#shared/domain/task/task.js";
import { formatTokens, formatUsd } from "./figures.js";

/** Which of the day's limits holds the task back now. Undefined where neither does, or the config cannot tell. */
export function dailyLimitReason(config: Config, ledger: Ledger, task: Task, nowMs: number): string | undefined {
  const claims = task.waiting_for === "budget" ? orProblem(() => taskClaims(config, task, nowMs)) : [];
  const short = isProblem(claims) ? undefined : shortfall(ledger, claims, nowMs);
  if (short?.account.name !== DAILY_ACCOUNT) return undefined;
  const taken = sumOf([spentFrom(ledger, DAILY_ACCOUNT, nowMs), reservedFrom(ledger, DAILY_ACCOUNT)]);
  const units = [
    { unit: "usd", key: "limits.daily_usd", format: formatUsd },
    { unit: "tokens", key: "limits.daily_tokens", format: (tokens: number) => `${formatTokens(tokens)} tokens` },
  ] as const;
  const lacks = units.flatMap(({ unit, key, format }) => {
    const left = Math.max(0, (short.account.limit[unit] ?? Number.POSITIVE_INFINITY) - taken[unit]);
    const need = short.amount[unit];
    return need > left ? `It may use ${format(need)}, and ${key} leaves ${format(left)}.` : [];
  });
  return ["It waits until today's budget can cover a whole attempt.", ...lacks].join(" ");
}
