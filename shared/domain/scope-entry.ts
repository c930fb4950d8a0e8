import { Problem, quoted } from "#shared/base/problem.js";

/** Lines of the base file, counted from 1, both ends included. */
export interface LineRange {
  first: number;
  last: number;
}

export interface ScopeEntry {
  /** A path, folder or glob from the repo's root; "" is the whole repo. */
  pattern: string;
  lines?: LineRange;
}

const MAX_PATTERN_LENGTH = 1000;
// A glob becomes a regular expression, whose worst case grows with the power of these.
const MAX_STARS_IN_A_NAME = 3;
const MAX_STARS = 8;
const MAX_ALTERNATIVES = 10_000;

/** Reads `src`, `src/*.rs`, `src/foo.rs:10` or `src/foo.rs:10-50`. Throws a Problem for what can match nothing. */
export function parseScope(entry: string): ScopeEntry {
  const refuse = (cause: string, remedy: string) => new Problem(`${quoted(entry)} ${cause}.`, remedy);
  if (entry.length > MAX_PATTERN_LENGTH) throw refuse(`is over ${MAX_PATTERN_LENGTH} characters`, "Shorten it.");
  const text = entry.trim().normalize("NFC").replaceAll("\\", "/");
  const [, path = text, first, last = first] = /^(.*?)[:#] *L?(\d+)(?: *[-–] *L?(\d+))?$/is.exec(text) ?? [];
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  if (/^(\/|~\/|[a-z]:\/)/i.test(path) || names.includes("..")) {
    throw refuse("is not inside the repo", 'Write it from the repo\'s root, such as "src/main.rs".');
  }
  if (path.startsWith("!")) throw refuse("is an exclusion", "List what may change instead.");
  if (/:[\d ,.–-]*$/.test(path) || (first !== undefined && (Number(first) < 1 || Number(last) < Number(first)))) {
    throw refuse("has an impossible line range", 'Write one range an entry, counting from 1: "src/foo.rs:10-50".');
  }
  const stars = (part: string) => part.match(/\*+/g)?.length ?? 0;
  const alternatives = path
    .split("{")
    .slice(1)
    .reduce((product, part) => product * part.split(",").length, 1);
  if (
    stars(path) > MAX_STARS ||
    names.some((name) => stars(name) > MAX_STARS_IN_A_NAME) ||
    alternatives > MAX_ALTERNATIVES
  ) {
    throw refuse("has too many wildcards", "Split it into simpler globs.");
  }
  const pattern = names.join("/") + (names.length > 0 && path.endsWith("/") ? "/" : "");
  if (first === undefined) return { pattern };
  if (pattern === "" || pattern.endsWith("/")) throw refuse("gives lines of a folder", "Name a file before the colon.");
  return { pattern, lines: { first: Number(first), last: Number(last) } };
}
