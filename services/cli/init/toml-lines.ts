import { stringify } from "smol-toml";
import { isTable } from "#shared/config/toml.js";

const COMMENT_COLUMN = 40;
/** After a longer line, a comment would be out of sight, so it goes above. */
const LONGEST_BEFORE_COMMENT = 70;

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (!isTable(value)) return stringify({ k: value }).slice("k = ".length).trimEnd();
  return `{ ${Object.entries(value)
    .map(([key, each]) => `${key} = ${inline(each)}`)
    .join(", ")} }`;
}

/** "" for no value. */
export function setting(key: string, value: unknown, comment?: string): string {
  return value === undefined ? "" : remark(`${key} = ${inline(value)}`, comment);
}

/** The comment may hold the name of a repo's file or job, which must not end it. */
export function remark(line: string, comment?: string): string {
  const text = comment?.replace(/[\p{Cc}\p{Cs}]/gu, " ");
  if (!text) return line;
  return line.length > LONGEST_BEFORE_COMMENT
    ? `# ${line.split(" ", 1)}: ${text}\n${line}`
    : `${line.padEnd(COMMENT_COLUMN)} # ${text}`;
}

/** The setting as a suggestion. */
export function off(lines: string): string {
  return lines.replace(/^[^#\n].*/gm, (line) => `# ${line.replace(/ {2}(?= #)/, "")}`);
}
