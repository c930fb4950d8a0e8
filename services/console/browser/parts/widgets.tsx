import { compact } from "./text.js";

export type Tone = "good" | "bad" | "wait" | "busy" | "merged" | "plain";

const TONES: Record<Exclude<Tone, "plain">, string[]> = {
  good: ["offered", "done", "pass", "passed", "ready", "up", "approved"],
  bad: ["failed", "fail", "error", "rejected", "down", "paused", "failing", "denied"],
  wait: ["waiting", "held", "cooling", "approval_asked"],
  busy: ["running", "verifying"],
  merged: ["merged"],
};

/** One vocabulary of colour for the states of tasks, steps, gates, signals and services. */
export function toneOf(state: string): Tone {
  return (["good", "bad", "wait", "busy", "merged"] as const).find((tone) => TONES[tone].includes(state)) ?? "plain";
}

export function Badge({ state, label = state }: { state: string; label?: string }) {
  return <span class={`badge ${toneOf(state)}`}>{label}</span>;
}

interface ChipsProps {
  label: string;
  options: readonly string[];
  chosen: string;
  countOf?: (option: string) => number;
  onChoose(option: string): void;
}

/** One choice out of a few. */
export function Chips({ label, options, chosen, countOf, onChoose }: ChipsProps) {
  return (
    <fieldset class="chips" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === chosen} onClick={() => onChoose(option)}>
          {option} {countOf && <span>{countOf(option)}</span>}
        </button>
      ))}
    </fieldset>
  );
}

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
