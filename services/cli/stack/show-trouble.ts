import { formatLogRecord, type LogRecord } from "#shared/runtime/log-format.js";
import { paint, warn } from "../output.js";

export function showTrouble(record: LogRecord): void {
  if (Number(record.level) >= 40 && record.event !== "problem") warn(formatLogRecord(record, paint));
}
