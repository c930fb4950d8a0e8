import { basename, dirname } from "node:path";
import { z } from "zod";
import { Problem, problemFrom, quoted } from "#shared/base/problem.js";
import { parseDurationMs } from "#shared/base/quantity.js";
import { closest } from "#shared/base/suggest.js";
import type { Every, Skill } from "#shared/domain/skill.js";
import type { Config } from "./config.js";
import * as field from "./fields.js";
import { splitFrontMatter } from "./front-matter.js";
import { agentFor, findRepo, namesOf } from "./lookup.js";
import type { Table } from "./toml.js";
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
