import { compact } from "./text.js";

interface GaugeProps {
  label: string;
  used: number;
  limit: number;
  format?: (amount: number) => string;
}

export function Gauge({ label, used, limit, format = compact }: GaugeProps) {
  const share = limit > 0 ? Math.min(used / limit, 1) : 0;
  return (
    <div class={`gauge ${share >= 1 ? "bad" : share >= 0.8 ? "wait" : "busy"}`}>
      <span>{label}</span>
      <span class="figure">
        <b>{format(used)}</b> of {format(limit)}
      </span>
      <progress aria-label={label} value={Math.min(used, limit)} max={limit || 1} />
    </div>
  );
}
