import picomatch from "picomatch";
import type { FileChange } from "./change.js";
import { quoted } from "./fault.js";
import { Problem } from "./problem.js";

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

/** Reads `src`, `src/*.rs`, `src/foo.rs:10` or `src/foo.rs:10-50`. Throws a Problem for what can match nothing. */
export function parseScope(entry: string): ScopeEntry {
  const refuse = (cause: string, remedy: string) => new Problem(`${quoted(entry)} ${cause}.`, remedy);
  if (entry.length > MAX_PATTERN_LENGTH) throw refuse(`is over ${MAX_PATTERN_LENGTH} characters`, "Shorten it.");
  const text = entry.trim().normalize("NFC").replaceAll("\\", "/");
  const [, path = text, first, last = first] = /^(.*?)[:#] *L?(\d+)(?: *[-–] *L?(\d+))?$/i.exec(text) ?? [];
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  if (/^(\/|~\/|[a-z]:\/)/i.test(path) || names.includes("..")) {
    throw refuse("is not inside the repo", 'Write it from the repo\'s root, such as "src/main.rs".');
  }
  if (path.startsWith("!")) throw refuse("is an exclusion", "List what may change instead.");
  if (/:[\d ,.–-]*$/.test(path) || (first !== undefined && (Number(first) < 1 || Number(last) < Number(first)))) {
    throw refuse("has an impossible line range", 'Write one range an entry, counting from 1: "src/foo.rs:10-50".');
  }
  const stars = (part: string) => part.match(/\*+/g)?.length ?? 0;
  if (stars(path) > MAX_STARS || names.some((name) => stars(name) > MAX_STARS_IN_A_NAME)) {
    throw refuse("has too many wildcards", "Split it into simpler globs.");
  }
  const pattern = names.join("/") + (names.length > 0 && path.endsWith("/") ? "/" : "");
  if (first === undefined) return { pattern };
  if (pattern === "" || pattern.endsWith("/")) throw refuse("gives lines of a folder", "Name a file before the colon.");
  return { pattern, lines: { first: Number(first), last: Number(last) } };
}

/** Whether any part of the file may change. An empty scope is the whole repo. */
export function pathInScope(scope: readonly string[], path: string): boolean {
  return scope.length === 0 || entriesFor(scope)(path).length > 0;
}

/** One sentence for each file that the change touches outside the scope. */
export function scopeViolations(scope: readonly string[], changes: readonly FileChange[]): string[] {
  if (scope.length === 0) return [];
  const matching = entriesFor(scope);
  return changes.flatMap((change) => {
    const entries = matching(change.path);
    if (entries.length === 0) return [`${change.path} is outside the scope.`];
    const ranges = entries.flatMap((entry) => entry.lines ?? []);
    if (ranges.length < entries.length) return [];
    const allowed = merged(ranges);
    const excess = beyondLines(change, allowed);
    return excess ? [`${change.path} ${excess}, but the scope is only ${allowed.map(describeLines).join(", ")}.`] : [];
  });
}

function entriesFor(scope: readonly string[]): (path: string) => ScopeEntry[] {
  const entries = scope.map(parseScope).map((entry) => ({ ...entry, matches: matcherFor(entry.pattern) }));
  return (path) => entries.filter((entry) => entry.matches(path.normalize("NFC")));
}

function matcherFor(pattern: string): (path: string) => boolean {
  if (pattern === "") return () => true;
  const name = pattern.replace(/\/$/, "");
  const literally = (path: string) => path === name || path.startsWith(`${name}/`);
  // Brackets and parentheses are ordinary in file names (app/(shop)/[id]), so only these make a glob.
  if (!/[*?{]/.test(name)) return literally;
  const glob = name.replace(/[()|+"]/g, "\\$&");
  const mayBeFolder = pattern.endsWith("/") || !/[*?][^/]*$/.test(name);
  const asGlob = picomatch(mayBeFolder ? [glob, `${glob}/**`] : glob, { dot: true, noextglob: true, windows: false });
  return (path) => literally(path) || asGlob(path);
}

function beyondLines(change: FileChange, allowed: LineRange[]): string | undefined {
  if (change.status === "deleted") return "is deleted";
  if (change.binary) return "changes as a binary file";
  if (change.status === "added") return allowed[0]?.first === 1 ? undefined : "is new";
  if (change.oldMode !== change.newMode) return "changes its mode";
  for (const { oldStart, oldLines } of change.hunks) {
    // A pure insertion comes after line `oldStart`. It may touch either edge of a range.
    if (oldLines === 0) {
      if (allowed.some(({ first, last }) => oldStart >= first - 1 && oldStart <= last)) continue;
      return oldStart === 0 ? "gains lines at its top" : `gains lines after line ${oldStart}`;
    }
    const changed = { first: oldStart, last: oldStart + oldLines - 1 };
    if (!allowed.some(({ first, last }) => changed.first >= first && changed.last <= last)) {
      return `changes ${describeLines(changed)}`;
    }
  }
  return undefined;
}

function merged(ranges: LineRange[]): LineRange[] {
  const result: LineRange[] = [];
  for (const range of ranges.toSorted((a, b) => a.first - b.first)) {
    const previous = result.at(-1);
    if (previous && range.first <= previous.last + 1) previous.last = Math.max(previous.last, range.last);
    else result.push({ ...range });
  }
  return result;
}

function describeLines({ first, last }: LineRange): string {
  return first === last ? `line ${first}` : `lines ${first}-${last}`;
}
