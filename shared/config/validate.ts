import { z } from "zod";
import { type Fault, problemFrom } from "#shared/base/problem.js";
import { closest, suggest } from "#shared/base/suggest.js";
import { isTable } from "./toml.js";

type Shape = z.core.JSONSchema.JSONSchema;

const MAX_EXPLAINED_KEYS = 50;

/** Parses a document, or throws a Problem that gives each fault's key and likely fix. */
export function validate<T>(schema: z.ZodType<T>, document: unknown, name: string): T {
  const result = schema.safeParse(document, { error: messageFor });
  if (result.success) return result.data;
  const root = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  const unknownKeys: Fault[] = [];
  const others: Fault[] = [];
  for (const issue of result.error.issues) {
    if (issue.code === "invalid_key") others.push({ ...issue, message: issue.issues[0]?.message ?? issue.message });
    else if (issue.code !== "unrecognized_keys") others.push(issue);
    else {
      const known = Object.keys(shapeAt(root, document, issue.path)?.properties ?? {});
      for (const key of issue.keys) {
        const fix = unknownKeys.length < MAX_EXPLAINED_KEYS ? fixForKey(key, known, root) : "";
        unknownKeys.push({ path: [...issue.path, key], message: `unknown key. ${fix}` });
      }
    }
  }
  // A misspelt key comes first, since it often explains a missing one.
  throw problemFrom(name, [...unknownKeys, ...others]);
}

const EXPECTED: Record<string, string> = {
  string: 'text in quotes, as in key = "value"',
  object: "a table, as in { key = value } or under a [heading]",
  record: "a table, as in { key = value } or under a [heading]",
  array: "a list in square brackets",
};

function messageFor(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "too_small" && issue.minimum === 1) return "is empty. Give it a value, or remove the key.";
  if (issue.code !== "invalid_type") return undefined;
  const expected = EXPECTED[issue.expected] ?? `a ${issue.expected}`;
  return issue.input === undefined ? `is missing. Add it: ${expected}.` : `must be ${expected}.`;
}

function fixForKey(key: string, known: string[], root: Shape): string {
  if (known.includes(`${key}_env`)) {
    return `Secrets stay out of this file: put it in an environment variable, and name that in "${key}_env".`;
  }
  const homes = homesOf(key, root, "").slice(0, 3);
  const isPlural = known.includes(`${key}s`);
  if (homes.length > 0 && !isPlural && closest(key, known) === undefined) return `It belongs ${homes.join(" or ")}.`;
  return suggest(key, known);
}

/** Where else in the document this key is known. In TOML, a key below the wrong heading is an easy slip. */
function homesOf(key: string, shape: Shape, at: string, isList = false): string[] {
  const items = asShape(shape.items);
  if (items) return homesOf(key, items, at, true);
  const heading = isList ? `under [[${at}]]` : `under [${at}]`;
  return Object.entries(shape.properties ?? {}).flatMap(([name, inner]) => {
    if (name === key) return [at === "" ? "at the top of the file, before the first [heading]" : heading];
    return homesOf(key, asShape(inner) ?? {}, at === "" ? name : `${at}.${name}`);
  });
}

function shapeAt(shape: Shape | undefined, value: unknown, path: PropertyKey[]): Shape | undefined {
  const type = isTable(value) ? String(value.type).trim().toLowerCase() : undefined;
  const here = shape?.oneOf?.find((option) => asShape(option.properties?.type)?.const === type) ?? shape;
  const [step, ...rest] = path;
  if (here === undefined || step === undefined) return here;
  if (typeof step === "number") return shapeAt(asShape(here.items), Array.isArray(value) ? value[step] : value, rest);
  const key = String(step);
  const inner = asShape(here.properties?.[key] ?? here.additionalProperties);
  return shapeAt(inner, isTable(value) ? value[key] : undefined, rest);
}

function asShape(shape: Shape["items"]): Shape | undefined {
  return typeof shape === "object" && !Array.isArray(shape) ? shape : undefined;
}
