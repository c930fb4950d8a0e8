import { parse, TomlError } from "smol-toml";
import { nestsBeyond } from "#shared/base/json-nesting.js";
import { Problem } from "#shared/base/problem.js";
import { MAX_DOCUMENT_BYTES, tooLarge } from "./document.js";

const MAX_NESTING = 16;

export type Table = Record<string, unknown>;

export function isTable(value: unknown): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** Anything but a table is given back as it is. */
export function withLowerCaseKeys(value: unknown): unknown {
  if (!isTable(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key.toLowerCase(), inner]));
}

export function parseToml(text: string, name: string): Table {
  if (Buffer.byteLength(text) > MAX_DOCUMENT_BYTES) throw tooLarge(name);
  const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  let document: Table;
  try {
    document = parse(source, { maxDepth: MAX_NESTING });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    if (error.message.includes("excessively nested")) throw tooDeep(name);
    throw syntaxProblem(name, error, source.split("\n")[error.line - 1] ?? "");
  }
  // Dotted keys nest without limit in the parser.
  if (nestsBeyond(document, MAX_NESTING)) throw tooDeep(name);
  return document;
}

function tooDeep(name: string): Problem {
  return new Problem(`${name} is nested over the limit of ${MAX_NESTING} levels.`, "Check that it is the right file.");
}

const LINE_HINTS: [RegExp, string][] = [
  [/^\s*```/, "Remove the Markdown fence (```) around the text."],
  [/[=[,]\s*[“”‘’„]/, 'Replace the curly quotes with straight ones (").'],
  [/^[^"']*[\u00a0\u200b\u3000]/, "Replace the non-breaking or invisible space with an ordinary one."],
  [/=\s*"[^"]*\\[^"\\nt]/, "A backslash inside \"…\" starts an escape: use '…', or double it."],
  [/^\s*[\w-]+:(\s|$)/, "TOML writes key = value, not key: value."],
  [/=\s*(True|TRUE|False|FALSE)\b/, "Write true or false in lower case."],
  [/=\s*\d+(,\d+)+\s*(#|$)/, "Write the number without commas, such as 20000 or 2.5."],
  [/=\s*(?!true\b|false\b|[\d._]+\s*([,}#]|$))[^\s"'[{]/, 'Put the value in quotes, such as "10m", "20k" or "9:00".'],
];

/** The line itself is left out, since it may hold a secret. */
function syntaxProblem(name: string, error: TomlError, wholeLine: string): Problem {
  const line = wholeLine.slice(0, 500);
  const cause = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "") ?? "";
  const key = /^\s*([\w.-]{1,60})\s*=/.exec(line)?.[1];
  const hint = cause.includes("redefine")
    ? "Set each key and table once. A list of tables takes double brackets, as in [[repos]] and [[steps]]."
    : LINE_HINTS.find(([pattern]) => pattern.test(line))?.[1];
  return new Problem(
    `${name}: line ${error.line}, column ${error.column}${key ? ` (${key})` : ""}: not valid TOML: ${cause}.`,
    hint ?? "Look for a missing quote, comma or bracket there.",
  );
}
