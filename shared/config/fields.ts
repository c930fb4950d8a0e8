// Schemas for single values. Each takes the spellings that people use, and refuses the rest with an example.
// `meta` tells the editors' JSON Schema what zod cannot see through a transform.

import { resolve } from "node:path";
import { TomlDate } from "smol-toml";
import { z } from "zod";
import { expandHome } from "#shared/base/paths.js";
import { isProblem, orProblem, quoted } from "#shared/base/problem.js";
import { parseBytes, parseCount, parseDurationMs, parseTimeOfDay } from "#shared/base/quantity.js";
import { closest, suggest } from "#shared/base/suggest.js";
import { foldName } from "#shared/base/text.js";
import { parseScope } from "#shared/domain/scope-entry.js";
import { normalizeKind } from "#shared/domain/signal.js";
import { kindFault } from "#shared/domain/signal-body.js";
import { isTable } from "./toml.js";

const MAX_LIST_LENGTH = 1000;

/** Ends a transform with a fault at `path`, below the value in hand. */
export function refuse(context: z.RefinementCtx, message: string, ...path: PropertyKey[]): never {
  context.addIssue({ code: "custom", message, path });
  return z.NEVER;
}

function readAs<T>(parse: (value: unknown) => T | undefined, expected: string, type = ["string", "number"]) {
  const written = z.unknown().meta({ type });
  return written.transform((value, context) => {
    if (value === undefined) return refuse(context, `is missing. Set it to ${expected}.`);
    return parse(value) ?? refuse(context, `${shown(value)} is not ${expected}.`);
  });
}

function shown(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  if (value instanceof Date) return value.toISOString();
  if (isTable(value)) return "a table";
  return typeof value === "string" ? quoted(value) : String(value);
}

export const text = z
  .string()
  .trim()
  .min(1)
  .refine((value) => !value.includes("\0"), "holds a NUL character. Remove it.");

export const taskType = text.transform((value) => value.toLowerCase());
export const signalKind = text.transform((kind, context) => {
  const fault = kindFault(kind);
  return fault ? refuse(context, `${quoted(kind)} can match no signal. ${fault}`) : normalizeKind(kind);
});

/** Text that is copied from a web page has spaces that a shell takes for letters. */
export const command = text.refine(
  (line) => !/[\u00a0\u200b\u202f\u3000]/.test(line.replace(/'[^']*'|"[^"]*"/g, "")),
  "holds a non-breaking or invisible space. Replace it with an ordinary one.",
);

/** Text as `read` gives it back. A Problem that it throws becomes a fault at the key. */
export function readBy<T>(read: (text: string) => T) {
  return text.transform((typed, context) => {
    const value = orProblem(() => read(typed));
    return isProblem(value) ? refuse(context, value.message) : value;
  });
}

export const scopeEntry = readBy((entry) => parseScope(entry) && entry);

const SWITCH_WORDS: Record<string, boolean> = { true: true, yes: true, on: true, false: false, no: false, off: false };
export const flag = readAs(
  (value) => Object.entries(SWITCH_WORDS).find(([word]) => word === String(value).trim().toLowerCase())?.[1],
  "true or false",
  ["boolean", "string"],
);

export function choice<const T extends string>(options: readonly T[]) {
  const written = z.unknown().meta({ enum: options });
  return written.transform((value, context) => {
    if (value === undefined) return refuse(context, `is missing. ${suggest("", options)}`);
    const word = typeof value === "string" ? value.trim().toLowerCase().replace(/[ _]/g, "-") : "";
    const found = options.find((option) => option === word);
    return found ?? refuse(context, `${shown(value)} is not known. ${suggest(word, options)}`);
  });
}

export function count(min: number, max = Number.MAX_SAFE_INTEGER) {
  const range = max === Number.MAX_SAFE_INTEGER ? `${min} or more, such as 15 or "20k"` : `${min} to ${max}`;
  return readAs((value) => within(parseCount(value), min, max), `a whole number of ${range}`);
}

/** Money or a percentage: `5`, `"5.50"`, `"$5"`, `"5%"`. */
export function amount(unit: "$" | "%", max = Number.MAX_SAFE_INTEGER) {
  const spelt = unit === "$" ? /^\$? ?(\d+(?:\.\d+)?)(?: ?usd)?$/i : /^(\d+(?:\.\d+)?) ?%?$/;
  const parse = (value: unknown) => (typeof value === "string" ? Number(spelt.exec(value.trim())?.[1]) : value);
  const expected = unit === "$" ? "an amount of dollars, 0 or more, such as 2.5" : `a percentage from 0 to ${max}`;
  return readAs((value) => within(parse(value), 0, max), expected);
}

/** Node's timers overflow after 24.8 days, so that is the default bound of whatever may reach one. */
export function durationMs({ zero = false, maxDays = 24 } = {}) {
  return readAs(parseDurationMs, 'a duration, such as "90s", "10m", "1h30m", "7d" or a number of seconds')
    .refine((ms) => zero || ms > 0, 'must be longer than 0, such as "10m".')
    .refine((ms) => ms <= maxDays * 86_400_000, `must be at most ${maxDays} days. A bare number counts seconds.`);
}

export const memoryBytes = readAs(
  (value) => within(parseBytes(value), 16 * 1024 ** 2, Number.MAX_SAFE_INTEGER),
  'a size of 16MB or more, such as "4GB" or "512MB"',
);

export const timeOfDay = readAs(
  (value) => parseTimeOfDay(value instanceof TomlDate && value.isTime() ? value.toISOString() : value),
  'a time of day, such as "09:00", "18:30" or "9am"',
);

function within(value: unknown, min: number, max: number): number | undefined {
  return typeof value === "number" && value >= min && value <= max ? value : undefined;
}

/** The commas of a glob's `{a,b}` separate nothing. */
export function splitAtCommas(line: string): string[] {
  return line.match(/(?:[^,{]+|\{[^{}]*\}|\{)+/g) ?? [];
}

/** A single value stands for a list of one. */
export function listOf<T extends z.ZodType>(item: T, max = MAX_LIST_LENGTH) {
  return z.preprocess((value, context) => {
    if (typeof value === "string" && splitAtCommas(value).length > 1) {
      return refuse(context, 'could be one entry or several. Write a list: ["a", "b"], or ["a, b"] for one.');
    }
    const list = Array.isArray(value) || value === undefined ? value : [value];
    if (!list || list.length <= max) return list;
    return refuse(context, `has ${list.length} entries, and the limit is ${max}. Use fewer.`);
  }, z.array(item));
}

/** A table whose keys the user chooses. Two that are spelt alike once read would hide each other. */
export function tableOf<T extends z.ZodType>(key: z.ZodType<string, string>, value: T) {
  return z.preprocess(
    (table, context) => {
      const written = isTable(table) ? Object.keys(table) : [];
      if (written.length > MAX_LIST_LENGTH) {
        return refuse(context, `has ${written.length} entries, and the limit is ${MAX_LIST_LENGTH}. Use fewer.`);
      }
      const read = written.map((each) => foldName(key.safeParse(each).data ?? each));
      const twin = written.find((_, index) => read.indexOf(read[index] ?? "") < index);
      return twin === undefined ? table : refuse(context, "is given twice, in different spellings. Keep one.", twin);
    },
    z.record(key, value),
  );
}

/** An empty table is the same as none. */
export function optionalTable<T extends z.ZodType>(table: T) {
  return z.preprocess((value) => (isEmptyTable(value) ? undefined : value), table.optional()).optional();
}

function isEmptyTable(value: unknown): boolean {
  return isTable(value) && Object.keys(value).length === 0;
}

export const name = text.regex(/^\P{Cc}{0,100}$/u, "must be one line of at most 100 characters.");

/** The message never repeats the value, which may be the secret itself. */
export const variableName = text
  .transform((value) => value.replace(/^\$\{?(\w+)\}?$/, "$1"))
  .refine(
    (value) => /^[A-Za-z_]\w*$/.test(value) && !looksRandom(value),
    'must be the name of an environment variable, such as "MY_TOKEN", and this looks like the secret itself. ' +
      "Put the secret in a variable, and write the variable's name here.",
  );

function looksRandom(value: string): boolean {
  return value.split("_").some((part) => part.length >= 20 && /[a-z]/.test(part) && /[\dA-Z]/.test(part));
}

/** The message never repeats the value, since a webhook's address is its secret. */
export const httpUrl = text.refine(
  (value) => /^https?:\/\/\S+$/i.test(value) && URL.canParse(value),
  'must be an address that starts with http:// or https://, such as "http://localhost:8080".',
);

/** An address that others are built on, so it has no slash at the end. */
export const baseUrl = httpUrl.transform((value) => value.replace(/(?<!\/)\/+$/, ""));

export function isBranchName(name: string): boolean {
  return !/^[-/.]|[\s\p{Cc}~^:?*[\\]|\.\.|\/[/.]|@\{|[/.]$|\.lock($|\/)/u.test(name);
}

export function resolvePath(folder: string, path: string): string {
  return resolve(folder, expandHome(path));
}

/** Why a path that would be taken from the config's folder was surely not meant so. */
export function pathFault(path: string): string | undefined {
  if (/^([a-z]:[\\/]|(\.\.?|~)?\\)/i.test(path)) {
    return 'is a Windows path. Write it as Linux sees it, such as "/mnt/c/code/api" or "./api".';
  }
  if (!/^(\$[{A-Za-z_]|%\w+%)/.test(path)) return undefined;
  return 'starts with a variable, and those are not expanded. Write the path out, or from "~/".';
}

export function localPath(folder: string) {
  return text.transform((path, context) => {
    const fault = pathFault(path);
    return fault ? refuse(context, fault) : resolvePath(folder, path);
  });
}

/** A path from the repo's root, with Windows' separators turned. */
export const repoPath = text.transform((path) => path.replaceAll("\\", "/"));

export function machineZone(): string {
  return knownZone(new Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC") ?? "UTC";
}

export const timezone = text.transform((typed, context) => {
  const wanted = typed.replaceAll(" ", "_");
  // Most abbreviations mislead: to the runtime BST is Bangladesh, and EST has no summer time.
  const zone = /^([a-z]+\/.+|utc|gmt|cet|eet|wet)$/i.test(wanted) ? knownZone(wanted) : undefined;
  if (zone) return zone;
  const zones = Intl.supportedValuesOf("timeZone");
  const city = closest(cityOf(wanted), zones.map(cityOf));
  const near = wanted.length > 3 ? zones.find((each) => cityOf(each) === city) : undefined;
  const fix = near ? `Did you mean "${near}"?` : 'Use an IANA name, such as "Europe/Oslo" or "UTC".';
  return refuse(context, `${quoted(typed)} is not a time zone. ${fix}`);
});

function knownZone(name: string): string | undefined {
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions();
    // The runtime may answer with an older alias, as Asia/Calcutta for Asia/Kolkata.
    return timeZone.toLowerCase() === name.toLowerCase() ? timeZone : name;
  } catch {
    return undefined;
  }
}

function cityOf(zone: string): string {
  return zone.slice(zone.lastIndexOf("/") + 1);
}
