import { dayLabel } from "../parts/when.js";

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

export function SpendChart({ days, format }: SpendChartProps) {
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
