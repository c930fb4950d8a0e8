import { Store, useStore } from "../data/store.js";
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

const MINUTE_MS = 60_000;
const tick = new Store(0);
setInterval(() => tick.set(tick.value + 1), MINUTE_MS / 2);

const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

function relative(atMs: number): string {
  const minutes = Math.round(Math.abs(Date.now() - atMs) / MINUTE_MS);
  if (minutes === 0) return "just now";
  if (minutes > 48 * 60) return DAY.format(atMs);
  const span = minutes < 60 ? `${minutes} min` : `${Math.round(minutes / 60)} h`;
  return atMs > Date.now() ? `in ${span}` : `${span} ago`;
}

export function When({ at, asTimeOfDay }: { at: string; asTimeOfDay?: boolean }) {
  useStore(tick);
  const date = new Date(at);
  return (
    <time dateTime={at} title={date.toLocaleString()}>
      {asTimeOfDay ? TIME.format(date) : relative(date.getTime())}
    </time>
  );
}

/** `day` is a date in the installation's zone, such as "2026-03-29", and must not shift into the browser's. */
export function dayLabel(day: string): string {
  return DAY.format(new Date(`${day}T12:00`));
}

/** It wraps where other text would be cut, since the end of a path says most. */
export function Path({ path }: { path: string }) {
  const start = path.lastIndexOf("/") + 1;
  return (
    <code class="path">
      <span class="muted">{path.slice(0, start)}</span>
      <span class="file-name">{path.slice(start)}</span>
    </code>
  );
}
