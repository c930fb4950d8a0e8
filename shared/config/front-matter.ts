import { parseDocument } from "yaml";
import { messageOf, Problem, quoted } from "#shared/base/problem.js";
import { foldName } from "#shared/base/text.js";
import { isTable, type Table } from "./toml.js";

const MAX_FRONT_MATTER_CHARS = 16_384;
const MAX_NESTING = 16;

/** Splits Markdown into its YAML settings and its body. Keys are in lower case, and every value is text. */
export function splitFrontMatter(text: string, name: string): { settings: Table; body: string } {
  const lines = text.replace(/\r\n?/g, "\n").trimStart().split("\n");
  if (lines[0]?.trim() !== "---") return { settings: {}, body: text.trim() };
  const end = lines.findIndex((line, index) => index > 0 && line.trimEnd() === "---");
  if (end < 0) throw new Problem(`${name}: the front matter never ends.`, "Close it with a line that holds only ---.");
  const source = lines.slice(1, end).join("\n").replaceAll("\u00a0", " ");
  const entries = Object.entries(parseSettings(source, name)).map(([key, value]) => [foldName(key), value] as const);
  const [twin] = entries.find(([key], index) => entries.findIndex(([other]) => other === key) < index) ?? [];
  if (twin) throw new Problem(`${name}: ${quoted(twin)} is given twice, in different letter case.`, "Keep one.");
  return {
    settings: Object.fromEntries(entries.filter(([, value]) => value)),
    body: lines
      .slice(end + 1)
      .join("\n")
      .trim(),
  };
}

function parseSettings(source: string, name: string): Table {
  if (source.length > MAX_FRONT_MATTER_CHARS) {
    throw new Problem(`${name}: the front matter is over ${MAX_FRONT_MATTER_CHARS} characters.`, "Shorten it.");
  }
  const strict = parseYaml(source);
  const parsed = "error" in strict ? parseYaml(withProseQuoted(source)) : strict;
  if ("error" in parsed ? parsed.error.includes("call stack") : depthOf(parsed.value) > MAX_NESTING) {
    throw new Problem(`${name}: the front matter is nested over ${MAX_NESTING} deep.`, "Flatten it.");
  }
  if ("error" in parsed) {
    const cause = `${name}: the front matter is not valid YAML (${parsed.error.split("\n")[0]?.replace(/:$/, "")}).`;
    throw new Problem(cause, "Indent with spaces, and put quotes around a value that starts with * or holds a colon.");
  }
  if (!parsed.value) return {};
  if (isTable(parsed.value)) return parsed.value;
  throw new Problem(`${name}: the front matter holds no settings.`, "Write one `key: value` a line.");
}

function parseYaml(source: string): { value: unknown } | { error: string } {
  try {
    // The blank line stands for the opening ---, so that errors give the file's line numbers.
    const document = parseDocument(`\n${source}`, { schema: "failsafe", logLevel: "silent" });
    const [error] = document.errors;
    return error ? { error: error.message } : { value: document.toJS({ maxAliasCount: 20 }) };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

/** People write `description: Use when: …` and `scope: *.md`, which YAML refuses. */
function withProseQuoted(source: string): string {
  return source.replace(
    /^(description: +(?=[^\s"'|>])|(?:scope:| *-) +(?=\*))(.*)$/gim,
    (_line, key: string, value: string) => key + JSON.stringify(value.trim()),
  );
}

/** Stops counting past the limit, since an alias can make a loop. */
function depthOf(value: unknown): number {
  let depth = 0;
  for (let level = [value]; level.length > 0 && depth <= MAX_NESTING; depth++) {
    level = [...new Set(level.flatMap((each) => (typeof each === "object" && each ? Object.values(each) : [])))];
  }
  return depth;
}
