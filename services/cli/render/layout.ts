import { paint } from "../output.js";

export function indented(text: string, spaces = 2): string {
  return text.trimEnd().replace(/^(?=.)/gm, " ".repeat(spaces));
}

/** A heading over indented text, or nothing where there is no text. */
export function section(title: string, body: string | null | undefined): string {
  return body?.trim() ? `${paint("bold", title)}\n${indented(body)}` : "";
}

export function paragraphs(...parts: string[]): string {
  return parts.filter(Boolean).join("\n\n");
}

/** Aligned names and values. Those with no value are left out. */
export function facts(values: Record<string, string | null | undefined>): string {
  const entries = Object.entries(values).flatMap(([name, value]) => (value ? [{ name, value }] : []));
  const width = Math.max(...entries.map(({ name }) => name.length)) + 2;
  return entries.map(({ name, value }) => paint("dim", name.padEnd(width)) + indented(value, width).trim()).join("\n");
}

/** Such as "2026-03-29 09:00:00", in this machine's zone. Done by hand, because Intl is slow to start. */
export function localTime(instant: string): string {
  const at = new Date(instant);
  return new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

export function localMinute(instant: string): string {
  return localTime(instant).slice(0, 16);
}

function paintLine(line: string): string {
  if (/^(diff --git|index |--- |\+\+\+ )/.test(line)) return paint("bold", line);
  if (line.startsWith("@@")) return paint("cyan", line);
  if (line.startsWith("+")) return paint("green", line);
  return line.startsWith("-") ? paint("red", line) : line;
}

export function paintPatch(patch: string): string {
  return patch.split("\n").map(paintLine).join("\n");
}
