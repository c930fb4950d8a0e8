import { basename, dirname } from "node:path";
import { parseDocument } from "yaml";
import { z } from "zod";
import { messageOf, Problem, problemFrom, quoted } from "#shared/base/problem.js";
import { parseDurationMs } from "#shared/base/quantity.js";
import { closest } from "#shared/base/suggest.js";
import { foldName } from "#shared/base/text.js";
import type { Every, Skill } from "#shared/domain/skill.js";
import type { Config } from "./config.js";
import * as field from "./fields.js";
import { agentFor, findRepo, namesOf } from "./lookup.js";
import { isTable, type Table } from "./toml.js";
import { validate } from "./validate.js";

const MAX_INSTRUCTION_CHARS = 32_000;
const SKILL_PRIORITY = 3;
const WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const PERIODS = new Map(Object.entries({ hour: "1h", hourly: "1h", day: "1d", daily: "1d", week: "7d", weekly: "7d" }));
const KEYS = ["autonomous", "every", "scope", "repos", "priority"];

function parseEvery(typed: string): Every | undefined {
  const word = typed.toLowerCase().replace(/^every +/, "");
  const stem = word.replace(/s$/, "");
  const weekday = WEEKDAYS.findIndex((day) => stem.length >= 3 && day.startsWith(stem)) + 1;
  if (weekday > 0) return { weekday };
  const intervalMs = parseDurationMs(PERIODS.get(word) ?? word);
  return intervalMs ? { intervalMs } : undefined;
}

/** `a, b` is as good as `[a, b]`. */
function commaList<T extends z.ZodType>(item: T) {
  return z.preprocess((value) => (typeof value === "string" ? field.splitAtCommas(value) : value), field.listOf(item));
}

function settingsSchema(config: Config) {
  const every = field.text.transform(
    (text, context) =>
      parseEvery(text) ?? field.refuse(context, `${quoted(text)} is not a pace. Write one such as 24h, 7d or sunday.`),
  );
  return z.object({
    name: field.name.optional(),
    description: field.text.default(""),
    on: commaList(field.signalKind).default([]),
    every: every.optional(),
    type: field.taskType.optional(),
    priority: field.count(0, 4).default(SKILL_PRIORITY),
    scope: commaList(field.scopeEntry).default([]),
    repos: commaList(field.readBy((name) => findRepo(config, name).name)).default(namesOf(config.repos)),
    agent: field.readBy((agent) => agentFor(config, { agent }).name).optional(),
  });
}

/** Other tools have keys of their own, so only a near miss of one that would change what the skill does is a fault. */
function refuseMisspelt(settings: Table, keys: string[], path: string): void {
  const faults = Object.keys(settings).flatMap((key) => {
    const meant = keys.includes(key) ? undefined : closest(key, keys);
    return meant && !(meant in settings) ? [{ path: [key], message: `unknown key. Did you mean "${meant}"?` }] : [];
  });
  if (faults.length > 0) throw problemFrom(path, faults);
}

/** Undefined for a skill that is not autonomous, whose other settings are not Nightkeep's to judge. Throws a Problem. */
export function parseSkill(text: string, path: string, config: Config): Skill | undefined {
  // Other tools read front matter more loosely than YAML does, and a skill of theirs is not ours to fault.
  if (!(text.match(/[\p{L}_-]{6,14}(?=["']?\s*[:=])/gu) ?? []).some((key) => closest(foldName(key), ["autonomous"])))
    return undefined;
  const { settings, body } = splitFrontMatter(text, path);
  if (Object.keys(settings).length === 0 && /^autonomous:/im.test(body.slice(0, 1000))) {
    const remedy = "Start the file with a line of ---, then the settings, then another ---.";
    throw new Problem(`${path}: \`autonomous\` stands outside the front matter.`, remedy);
  }
  refuseMisspelt(settings, ["autonomous"], path);
  if (!validate(z.object({ autonomous: field.flag.default(false) }), settings, path).autonomous) return undefined;
  refuseMisspelt(settings, KEYS, path);
  const skill = validate(settingsSchema(config), settings, path);
  if (!body) throw new Problem(`${path} has no instructions.`, "Write them below the front matter.");
  if (body.length > MAX_INSTRUCTION_CHARS) {
    throw new Problem(`${path}: the instructions are over ${MAX_INSTRUCTION_CHARS} characters.`, "Shorten them.");
  }
  return { ...skill, name: skill.name ?? basename(dirname(path)), instructions: body };
}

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

/** People write `description: Use when: …` and `scope: *.md`, which YAML refuses. Such skills have always loaded. */
function withProseQuoted(source: string): string {
  return source.replace(
    /^(description: +(?=[^\s"'|>])|argument-hint: +(?=\[)|(?:scope:| *-) +(?=\*))(.*)$/gim,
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
