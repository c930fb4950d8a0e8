import picomatch from "picomatch";
import type { FileChange } from "./change.js";
import { type LineRange, parseScope, type ScopeEntry } from "./scope-entry.js";

/** Without the `s` flag, a file whose name holds a line break would match no wildcard. */
export const GLOB_OPTIONS = { dot: true, windows: false, flags: "s" };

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
  const asGlob = picomatch(mayBeFolder ? [glob, `${glob}/**`] : glob, { ...GLOB_OPTIONS, noextglob: true });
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
