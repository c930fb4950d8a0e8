import { isDeepStrictEqual } from "node:util";
import { parse as parseToml, stringify as stringifyToml } from "smol-toml";
import { isTable, type Table } from "#shared/config/toml.js";
import type { ManifestFormat } from "#shared/ecosystems/ecosystem.js";
import { ECOSYSTEMS, wordsIn } from "#shared/ecosystems/ecosystems.js";

const SYNTAXES = {
  json: {
    parse: (text: string): unknown => JSON.parse(text),
    print: (table: Table) => `${JSON.stringify(table, null, 2)}\n`,
  },
  toml: { parse: (text: string): unknown => parseToml(text), print: (table: Table) => stringifyToml(table) },
};
const FORMATS = new Map(ECOSYSTEMS.flatMap(({ manifestFormats = {} }) => Object.entries(manifestFormats)));

const formatOf = (path: string) => FORMATS.get(path.slice(path.lastIndexOf("/") + 1));
function tableOf(format: ManifestFormat, text: string): Table | undefined {
  try {
    const value = text === "" ? {} : SYNTAXES[format.syntax].parse(text.replace(/^\uFEFF/, ""));
    return isTable(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function valueAt(table: Table, key: string): unknown {
  return key.split(".").reduce<unknown>((value, name) => (isTable(value) ? value[name] : undefined), table);
}

function withValue(table: Table, [name = "", ...rest]: string[], value: unknown): Table {
  const { [name]: inner, ...others } = table;
  if (rest.length > 0) return { ...table, [name]: withValue(isTable(inner) ? inner : {}, rest, value) };
  return value === undefined ? others : { ...table, [name]: value };
}

function differing(keys: string, before: Table, after: Table): string[] {
  return wordsIn(keys).filter((key) => !isDeepStrictEqual(valueAt(before, key), valueAt(after, key)));
}

/** A file that does not exist has the empty text. One that no longer parses installs nothing, and fails the checks. */
export function changesDependencies(path: string, before: string, after: string): boolean {
  const format = formatOf(path);
  if (!format) return true;
  const changed = tableOf(format, after);
  return changed !== undefined && differing(format.dependencyKeys, tableOf(format, before) ?? {}, changed).length > 0;
}

/** Whether a change to a manifest is a bump and no more: no script, install scripts included, and no other setting. */
export function changesOnlyDependencies(path: string, before: string, after: string): boolean {
  const format = formatOf(path);
  if (!format) return true;
  const bumpKeys = wordsIn(format.dependencyKeys).filter(
    (key) => !wordsIn(format.judgeKeys).includes(key.replace(/\..*/, "")),
  );
  const [old, changed] = [before, after].map((text) => {
    const table = tableOf(format, text);
    return table && JSON.stringify(bumpKeys.reduce((rest, key) => withValue(rest, key.split("."), undefined), table));
  });
  return old !== undefined && old === changed;
}

/** The changed manifest with the base's scripts and runner settings; nothing if it still has them. */
export function withJudgeOf(path: string, before: string, after: string): string | undefined {
  const format = formatOf(path);
  const base = format && tableOf(format, before);
  // A manifest that did not parse set no rules, and mending it is a fix like any other.
  if (!format || !base) return undefined;
  const changed = tableOf(format, after);
  if (!changed) return before;
  const lost = differing(format.judgeKeys, base, changed);
  if (lost.length === 0) return undefined;
  return SYNTAXES[format.syntax].print(
    lost.reduce((table, key) => withValue(table, key.split("."), valueAt(base, key)), changed),
  );
}
