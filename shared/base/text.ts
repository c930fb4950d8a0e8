import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { Problem } from "./problem.js";

const MAX_LINES = 1_000_000;

/**
 * Text as editors and shells save it: UTF-8, or UTF-16 with its byte-order mark. The mark is dropped and every line
 * ends in `\n`. Anything else throws a Problem that starts with `name`, since a guess would corrupt paths silently.
 */
export function decodeText(bytes: Uint8Array, name: string): string {
  const refusal = `${name} is neither UTF-8 text nor UTF-16 with a byte-order mark.`;
  let text: string;
  try {
    text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Problem(refusal, "Save it as UTF-8.");
  }
  // UTF-16 without its mark is valid UTF-8, with a NUL in every other byte.
  if (text.includes("\0")) throw new Problem(refusal, "Save it as UTF-8.");
  return text.includes("\r") ? splitLines(text, name).join("\n") : text;
}

/** Stops at the limit, since a hundred million line ends would take gigabytes. */
export function splitLines(text: string, name: string): string[] {
  const lines = text.split(/\r\n|[\r\n]/, MAX_LINES + 1);
  if (lines.length <= MAX_LINES) return lines;
  throw new Problem(`${name} has over ${MAX_LINES} lines.`, "Check that it is the right file.");
}

/** The spelling in which names are compared: letter case and the encoding of accents make no difference. */
export function foldName(name: string): string {
  return name.trim().toLowerCase().normalize("NFC");
}

/** Cuts the middle out of a long text, since a log's cause is at its start and its verdict at its end. */
export function clip(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const gap = (count: number) => `\n[… ${count} characters left out …]\n`;
  const kept = Math.max(0, maxChars - gap(text.length).length);
  const head = Math.floor(kept / 3);
  const cut = text.slice(0, head) + gap(text.length - kept) + text.slice(text.length - (kept - head));
  // A cut through a surrogate pair leaves half a character, which providers refuse as invalid JSON.
  return cut.replace(/\p{Surrogate}/gu, "\uFFFD");
}

/** Any text as one line of at most `maxChars` characters. */
export function headline(text: string, maxChars: number): string {
  const line = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
  if (line.length <= maxChars) return line;
  return `${line.slice(0, maxChars - 1).replace(/\p{Surrogate}$/u, "")}…`;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
