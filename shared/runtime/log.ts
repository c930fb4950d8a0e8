import { type Logger, levels, pino, stdSerializers } from "pino";
import { withSourceLines } from "#shared/base/stack-trace.js";
import { styled, wantsColour } from "#shared/base/terminal-text.js";
import type { Redactor } from "#shared/config/redact.js";
import { formatLogRecord, parseLogLine } from "./log-format.js";

export type { Logger };

function err(error: Error): unknown {
  const fields = stdSerializers.err(error);
  return fields?.stack ? { ...fields, stack: withSourceLines(fields.stack) } : fields;
}

export function createLogger(base: { service: string; actor?: string }, write: (line: string) => void): Logger {
  const wanted = process.env.NIGHTKEEP_LOG_LEVEL?.toLowerCase() ?? "";
  return pino({ base, level: wanted in levels.values ? wanted : "info", serializers: { err } }, { write });
}

/** Every thread's lines pass through here, so none is interleaved with another and none escapes redaction. */
export function writeLogLine(line: string, redactor: Redactor | undefined): void {
  const { stdout } = process;
  // Redacting the parsed strings, not the line, keeps it valid JSON whatever a secret looks like.
  const isClean = !redactor || redactor.text(line) === line;
  const safe = isClean ? line : `${JSON.stringify(redactor.value(parseLogLine(line)))}\n`;
  const colour: typeof styled = wantsColour(stdout) ? styled : (_style, text) => text;
  stdout.write(stdout.isTTY ? `${formatLogRecord(parseLogLine(safe), colour)}\n` : safe);
}
