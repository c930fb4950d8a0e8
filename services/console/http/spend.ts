import { readLedger } from "#shared/budget/ledger.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { roundUsd } from "#shared/domain/budget.js";
import { addDays, localDay, occurrenceOn } from "#shared/domain/calendar.js";
import { totalSpend } from "#shared/domain/ledger.js";
import { publicTask } from "#shared/domain/task/task.js";
import { taskEventsSince } from "#shared/store/task-events.js";
import { getTasks } from "#shared/store/tasks.js";

export type SpendReport = Awaited<ReturnType<typeof spendReport>>;

/** Task events, which say when a branch was merged, are kept no longer. */
export const MAX_SPEND_DAYS = 30;
const MAX_MERGED_LISTED = 200;

/** The last `dayCount` local days, today included. */
export async function spendReport(bus: Bus, { timezone, limits }: Config, nowMs: number, dayCount: number) {
  const firstDay = addDays(localDay(nowMs, timezone), 1 - dayCount);
  const [ledger, events] = await Promise.all([
    readLedger(bus),
    taskEventsSince(bus, occurrenceOn(firstDay, 0, timezone)),
  ]);
  const days = Array.from({ length: dayCount }, (_, index) => addDays(firstDay, index));
  const rows = ledger.history.filter(({ day }) => days.includes(day));
  const total = totalSpend(rows);
  const merged = [...new Set(events.filter(({ kind }) => kind === "merged").map(({ task }) => task))];
  return {
    v: 1,
    days: days.map((day) => ({ day, ...totalSpend(rows.filter((row) => row.day === day)) })),
    providers: [...new Set(rows.map(({ provider }) => provider))].map((name) => ({
      name,
      ...totalSpend(rows.filter(({ provider }) => provider === name)),
    })),
    total,
    daily_limit: { tokens: limits.dailyTokens, usd: limits.dailyUsd ?? null },
    merged_count: merged.length,
    merged: (await getTasks(bus, merged.slice(0, MAX_MERGED_LISTED))).map(publicTask),
    /** Everything spent counts, failed tasks and the planner too: it is what a merged branch really costs. */
    per_merged_branch:
      merged.length === 0
        ? null
        : {
            tokens: Math.round((total.input_tokens + total.output_tokens) / merged.length),
            usd: roundUsd(total.usd / merged.length),
          },
  };
}
