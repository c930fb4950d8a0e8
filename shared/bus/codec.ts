import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { Problem } from "#shared/base/problem.js";

/** The `v` of every record and message that this release writes. */
const FORMAT_VERSION = 1;
const versioned = z.object({ v: z.number() });

export function encode(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify(value));
}

/** Throws a Problem that names `what`, so that nobody goes on to overwrite what they could not read. */
export function decode<T>(schema: z.ZodType<T>, bytes: Uint8Array, what: string): T {
  return knownPartOf(schema, parseJson(bytes, what), what);
}

export function parseJson(bytes: Uint8Array, what: string): unknown {
  try {
    return JSON.parse(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString());
  } catch {
    throw new Problem(`${what} is not JSON.`, "It was left as it is.");
  }
}

/** Leaves out the fields that a newer release added, also where the schema is strict for the sake of people's input. */
export function knownPartOf<T>(schema: z.ZodType<T>, json: unknown, what: string): T {
  const parsed = schema.safeParse(json);
  if (parsed.success) return parsed.data;
  const { issues } = parsed.error;
  if (issues.every((issue) => issue.code === "unrecognized_keys")) {
    const trimmed = structuredClone(json);
    for (const { path, keys } of issues) {
      const owner = path.reduce((parent, key) => parent[key], Object(trimmed));
      for (const key of keys) delete owner[key];
    }
    const again = schema.safeParse(trimmed);
    if (again.success) return again.data;
  }
  const version = versioned.safeParse(json).data?.v ?? FORMAT_VERSION;
  if (version > FORMAT_VERSION) {
    throw new Problem(
      `${what} has format version ${version}, and this Nightkeep reads up to ${FORMAT_VERSION}.`,
      "It was left as it is. Upgrade Nightkeep.",
    );
  }
  const [issue] = issues;
  throw new Problem(`${what} is malformed (${issue?.path.join(".")}: ${issue?.message}).`, "It was left as it is.");
}

type Fields = Record<string, unknown>;
const hasFields = (value: unknown): value is Fields => typeof value === "object" && value !== null;

/** Whether stored JSON holds more, at any depth, than the part of it that this release knows. */
export function hasUnknownFields(stored: unknown, known: unknown): boolean {
  if (!hasFields(stored) || !hasFields(known)) return false;
  return Object.keys(stored).some((key) => !Object.hasOwn(known, key) || hasUnknownFields(stored[key], known[key]));
}

/** Any one of these tells which thing an object is. */
const NAMING_FIELDS = ["id", "n", "ref", "name"];
/** Without a name, it is the same thing while all of these are the same. */
const DESCRIBING_FIELDS = "commit started_at day provider account subject label type outcome text blob".split(" ");

function isSameThing(a: unknown, b: Fields): boolean {
  const name = NAMING_FIELDS.find((key) => key in b);
  return hasFields(a) && (name ? [name] : DESCRIBING_FIELDS).every((key) => isDeepStrictEqual(a[key], b[key]));
}

/**
 * `next`, with the fields of `stored` that are missing from `known`, the part of it that this release read. They stay
 * with their object, wherever in its list that has moved, and they go when it is removed or another takes its place.
 */
export function withUnknownFields(next: unknown, stored: unknown, known: unknown): unknown {
  if (!hasFields(next) || !hasFields(stored) || !hasFields(known) || !hasUnknownFields(stored, known)) return next;
  const places = Object.keys(known);
  const isList = Array.isArray(next);

  /** Where the value that is now at `key` was before. */
  const placeOf = (key: string, value: Fields): string | undefined => {
    const isEqual = (place: string) => isDeepStrictEqual(known[place], value);
    const isSame = (place: string) => isSameThing(known[place], value);
    if (isList) return isEqual(key) ? key : (places.find(isEqual) ?? places.find(isSame));
    if (isSame(key)) return key;
    // An equal object with a commit, in another field, has moved: a task's `work` becomes its `candidate`.
    return "commit" in value ? places.find(isEqual) : undefined;
  };

  const entries = Object.entries(next).map(([key, value]) => {
    const place = hasFields(value) ? placeOf(key, value) : undefined;
    return [key, place === undefined ? value : withUnknownFields(value, stored[place], known[place])] as const;
  });
  if (isList) return entries.map(([, value]) => value);
  return Object.fromEntries([...Object.entries(stored).filter(([key]) => !Object.hasOwn(known, key)), ...entries]);
}
