import { useContext, useState } from "preact/hooks";
import { formatSpend, formatUsd } from "#shared/app/figures.js";
import type { SpendReport } from "../../http/spend.js";
import { useLive } from "../data/live.js";
import { StatusContext } from "../parts/frame.js";
import { Card, Empty, Loaded, Page, Stat } from "../parts/layout.js";
import { TaskList } from "../parts/task-list.js";
import { compact, costOf, tokensOf } from "../parts/text.js";
import { Chips, dayLabel, Gauge } from "../parts/widgets.js";

const UNITS = ["Money", "Tokens"];

function ByDay({ days, total }: SpendReport) {
  const [chosen, choose] = useState("Money");
  const isMoney = total.usd > 0 && chosen === "Money";
  const bars = days.map((each) => ({
    day: each.day,
    amount: isMoney ? each.usd : tokensOf(each),
    label: formatSpend(each),
  }));
  return (
    <Card
      title="By day"
      aside={total.usd > 0 ? <Chips label="Unit" options={UNITS} chosen={chosen} onChoose={choose} /> : "tokens"}
    >
      {tokensOf(total) > 0 ? (
        <SpendChart days={bars} format={isMoney ? formatUsd : compact} />
      ) : (
        <Empty title="Nothing spent">No model has been called in {days.length} days.</Empty>
      )}
    </Card>
  );
}

function DailyLimit() {
  const spend = useContext(StatusContext).value?.spend;
  if (!spend) return null;
  const { spent, reserved, limit } = spend;
  return (
    <Card
      title="Today's limit"
      aside={reserved.tokens > 0 ? `${compact(reserved.tokens)} tokens reserved` : "metered use"}
    >
      <div class="card-body">
        <Gauge label="Tokens" used={spent.tokens} limit={limit.tokens} />
        {limit.usd !== null && <Gauge label="Money" used={spent.usd} limit={limit.usd} format={formatUsd} />}
      </div>
    </Card>
  );
}

function Spending({ report }: { report: SpendReport }) {
  const { days, total, providers, merged, merged_count, per_merged_branch: each } = report;
  const today = days.at(-1) ?? total;
  const eachCost = each && (each.usd > 0 ? formatUsd(each.usd) : `${compact(each.tokens)} tokens`);
  const tokenNote = (spent: typeof total) => (spent.usd > 0 ? `${compact(tokensOf(spent))} tokens` : undefined);
  return (
    <>
      <dl class="stats">
        <Stat label="Today" value={costOf(today)} note={tokenNote(today)} />
        <Stat label={`${days.length} days`} value={costOf(total)} note={tokenNote(total)} />
        <Stat label="Merged branches" value={String(merged_count)} note={`in ${days.length} days`} />
        <Stat label="Per merged branch" value={eachCost ?? "–"} note="all spend included" />
      </dl>
      <ByDay {...report} />
      <div class="pair">
        <DailyLimit />
        {providers.length > 0 && (
          <Card title="By provider">
            <ul class="rows">
              {providers.map((provider) => (
                <li key={provider.name} class="line">
                  <strong>{provider.name}</strong>
                  <span class="muted">{formatSpend(provider)}</span>
                </li>
              ))}
            </ul>
          </Card>
        )}
      </div>
      {merged.length > 0 && (
        <Card title="Merged branches" aside="each with its own cost">
          <TaskList tasks={merged} noteOf={(task) => `${task.branch}: ${formatSpend(task.usage)}`} />
        </Card>
      )}
    </>
  );
}

export function SpendPage() {
  const live = useLive<SpendReport>("spend", ["status"]);
  return (
    <Page title="Spend" lead="All model use, the planner's too.">
      <Loaded live={live}>{(report) => <Spending report={report} />}</Loaded>
    </Page>
  );
}

interface SpendChartProps {
  days: { day: string; amount: number; label: string }[];
  format(amount: number): string;
}

const LABEL_EVERY_DAYS = 7;

/** The least round number that is not below `amount`. */
function roundedUp(amount: number): number {
  const unit = 10 ** Math.floor(Math.log10(amount));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= amount) ?? 10);
}

function SpendChart({ days, format }: SpendChartProps) {
  const top = roundedUp(Math.max(...days.map(({ amount }) => amount)) || 1);
  return (
    <figure class="chart" aria-label="Spend by day">
      <div class="chart-scale" aria-hidden="true">
        {[top, top / 2, 0].map((amount) => (
          <span key={amount}>{format(amount)}</span>
        ))}
      </div>
      <ol class="chart-days">
        {days.map(({ day, amount, label }, index) => (
          <li key={day} tabIndex={-1} aria-label={`${dayLabel(day)}: ${label}`}>
            {amount > 0 && <div class="chart-bar" style={{ height: `${(100 * amount) / top}%` }} />}
            {(days.length - 1 - index) % LABEL_EVERY_DAYS === 0 && <span class="chart-day">{dayLabel(day)}</span>}
          </li>
        ))}
      </ol>
    </figure>
  );
}
