import { Store, useStore } from "../data/store.js";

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
