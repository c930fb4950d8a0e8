import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { Problem, problemFrom } from "#shared/base/problem.js";
import type { Config } from "./config.js";
import { configSchema } from "./config-schema.js";
import { readDocument } from "./document.js";
import { resolvePath } from "./fields.js";
import { referenceFaults, withProviders } from "./references.js";
import { isTable, parseToml, type Table } from "./toml.js";
import { validate } from "./validate.js";

/** The absolute path of the config, whether or not it exists: the flag, else NIGHTKEEP_CONFIG, else ./nightkeep.toml. */
export function configPath(flag?: string): string {
  return resolvePath(".", flag || process.env.NIGHTKEEP_CONFIG || "nightkeep.toml");
}

export function loadConfig(flag?: string): Config {
  const path = configPath(flag);
  if (!existsSync(path)) {
    throw new Problem(`There is no config at ${path}.`, "Write one with `nightkeep init`, or name it with --config.");
  }
  return parseConfig(readDocument(path), path);
}

/** Relative paths in `text` go from the folder of `path`, which need not exist. */
export function parseConfig(text: string, path: string): Config {
  const file = resolvePath(".", path);
  const document = parseToml(text, file);
  const settings = withProviders(validate(configSchema(dirname(file)), document, file));
  const faults = referenceFaults(settings);
  if (faults.length > 0) throw problemFrom(file, faults);
  return { ...settings, path: file, hash: hashOf({ ...document, timezone: settings.timezone }) };
}

/** Every default, and no repos. */
export function emptyConfig(): Config {
  return { ...parseConfig("", "nightkeep.toml"), path: "" };
}

/** The document is hashed, not the settings: those hold absolute paths, which may differ from host to host. */
function hashOf(document: Table): string {
  const sorted = (_key: string, value: unknown) =>
    isTable(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return createHash("sha256").update(JSON.stringify(document, sorted)).digest("hex").slice(0, 16);
}
