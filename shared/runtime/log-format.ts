import { plainText, type Style } from "#shared/base/terminal-text.js";

/** A parsed log line. */
export type LogRecord = Record<string, unknown>;

const LEVELS: Record<number, [label: string, style: Style]> = {
  40: ["warning: ", "yellow"],
  50: ["error: ", "red"],
  60: ["fatal: ", "red"],
};
const SERVICE_WIDTH = 13;
const UNSHOWN_FIELDS = new Set(["level", "time", "service", "actor", "event", "msg", "err"]);

/** Anything that is not a JSON object, such as Node's own last words, becomes the message of a warning. */
export function parseLogLine(line: string): LogRecord {
  try {
    if (line.startsWith("{")) return JSON.parse(line);
  } catch {}
  return { level: 40, time: Date.now(), msg: line };
}

function describeError(error: unknown): string {
  if (typeof error !== "object" || error === null) return String(error);
  const { name, message, stack } = error as Partial<Error>;
  return (name === "Problem" ? message : (stack ?? message)) ?? JSON.stringify(error);
}

/** One readable line, and below it the error if there is one. */
export function formatLogRecord(record: LogRecord, colour: (style: Style, text: string) => string): string {
  const paint = (style: Style, text: string) => text && colour(style, plainText(text));
  const indent = (text: string) => text.replaceAll("\n", "\n    ");
  const [label, style] = LEVELS[Number(record.level)] ?? ["", "reset"];
  const fields = Object.entries(record)
    .filter(([key]) => !UNSHOWN_FIELDS.has(key))
    .map(([key, value]) => `${key}=${typeof value === "string" && !/\s/.test(value) ? value : JSON.stringify(value)}`);
  const line = [
    paint("dim", new Date(Number(record.time)).toTimeString().slice(0, 8)),
    paint("cyan", String(record.service ?? "").padEnd(SERVICE_WIDTH)),
    paint(style, indent(`${label}${record.msg ?? ""}`)),
    paint("dim", fields.join(" ")),
  ];
  const error = record.err ? paint("dim", indent(`\n${describeError(record.err)}`)) : "";
  return `${line.join(" ").trimEnd()}${error}`;
}
