// The code that a failure is about. With it in the first prompt, a model need not pay a request to read it.
import type { Language } from "#shared/ecosystems/ecosystem.js";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { type Frame, framesIn } from "#shared/ecosystems/failure-text.js";
import { isTestByDefault } from "#shared/ecosystems/files.js";
import { grepAt, listFilesAt, readFileAt } from "#shared/git/files.js";
import type { GitStore } from "#shared/git/local.js";
import { WORKTREE_PATH } from "#shared/sandbox/workspace-layout.js";

const MAX_CHARS = 7000;
/** What the called functions call in turn is less likely to be needed, so it only fills a short section. */
const MAX_CHARS_WITH_CALLEES = 4500;
const MAX_FILE_BYTES = 2 ** 20;
const MAX_LINE_CHARS = 400;
const MAX_NAMES = 30;
/** A name that is defined more often says nothing of which one is meant. */
const MAX_DEFINITIONS = 3;
/** A longer function is shown only around the line in question. */
const SHAPES = {
  test: { frames: 2, lines: 30, before: 14, after: 3 },
  source: { frames: 4, lines: 70, before: 25, after: 15 },
};

/** Lines count from 0 here, and `to` is not among them. */
interface Excerpt {
  path: string;
  from: number;
  to: number;
  focus: number;
  /** The last line of its function. */
  end: number;
  isTest: boolean;
}

/** The functions that `failure` names by line, then those that they call, as they are at `commit`. */
export async function sourceLines(store: GitStore, commit: string, failure: string): Promise<string> {
  const frames = framesIn(failure);
  if (frames.length === 0) return "";
  const paths = await listFilesAt(store, commit);
  const listing = new Listing(store, commit);

  const named: Excerpt[] = [];
  for (const { path, line } of frames.slice(0, 100).flatMap((frame) => inRepo(frame, paths))) {
    const alike = named.filter((other) => isTestByDefault(other.path) === isTestByDefault(path));
    if (alike.length < shapeOf(path).frames) named.push(...(await listing.add(path, line - 1, MAX_CHARS)));
  }
  // A trace that leads into the source shows the way already. A failed assertion's names only the test.
  const inSource = named.filter(({ isTest }) => !isTest);
  const called = inSource.length > 0 ? inSource : await addCallees(listing, named, MAX_CHARS);
  await addCallees(listing, called, MAX_CHARS_WITH_CALLEES);
  return listing.text();
}

const shapeOf = (path: string) => SHAPES[isTestByDefault(path) ? "test" : "source"];

/** Go and Java give only the end of a path, and a runner in a workspace gives it from its package. */
function inRepo({ path: given, line }: Frame, paths: string[]): Frame[] {
  const path = given.replace(new RegExp(`^/*${WORKTREE_PATH}/|^\\./`), "");
  const matches = paths.includes(path) ? [path] : paths.filter((each) => each.endsWith(`/${path}`));
  return matches.length === 1 ? matches.map((found) => ({ path: found, line })) : [];
}

/** Adds the definitions of what these excerpts call, starting with the calls nearest to the line in question. */
async function addCallees(listing: Listing, callers: Excerpt[], maxChars: number): Promise<Excerpt[]> {
  // A function may also be passed by its name, if that is not a plain word.
  const callsIn = (line: string) => line.match(/\b[A-Za-z_]\w{2,}(?=\()|(?<=[( ])[a-z]+[A-Z_]\w+(?=[,)])/g) ?? [];
  const calls = callers.flatMap((excerpt) => listing.nearestFirst(excerpt).flatMap(callsIn));
  const names = [...new Set(calls)].slice(0, MAX_NAMES);
  if (names.length === 0) return [];
  const matches = await grepAt(listing.store, listing.commit, `\\b(${names.join("|")})\\b`, { limit: 20_000 });
  const definitions = matches.flatMap((match) => {
    const name = nameDefinedBy(match.text, languageOf(match.path));
    return name && !isTestByDefault(match.path) ? { ...match, name } : [];
  });
  const added: Excerpt[] = [];
  for (const name of names) {
    const all = definitions.filter((each) => each.name === name);
    const near = all.filter((each) => callers.some(({ path }) => path === each.path));
    const own = near.length > 0 ? near : all;
    if (own.length > MAX_DEFINITIONS) continue;
    for (const { path, line } of own) added.push(...(await listing.add(path, line - 1, maxChars)));
  }
  return added;
}

function nameDefinedBy(line: string, language: Language | undefined): string | undefined {
  return line.length > MAX_LINE_CHARS ? undefined : language?.defines?.exec(line)?.slice(1).find(Boolean);
}

const indentOf = (line: string) => line.search(/\S/);

/** The function or test around a line, by indentation, which holds for any language and for code that does not compile. */
function blockAround(text: string[], focus: number, language: Language | undefined): [number, number] | undefined {
  // The lines of a long string may have any indentation.
  const blanked = text.join("\n").replace(/"""[\s\S]*?""".*/g, (string) => `""${string.replace(/[^\n]/g, "")}`);
  const lines = blanked.split("\n");
  const starts = (line: string) => nameDefinedBy(line, language) || language?.testCase?.test(line.trim().slice(0, 200));
  let depth = Number.POSITIVE_INFINITY;
  const from = lines.slice(0, focus + 1).findLastIndex((line) => {
    // A bracket on a line of its own belongs to the signature above it.
    if (indentOf(line) < 0 || indentOf(line) >= depth || /^\s*([){]|where\b)/.test(line)) return false;
    depth = indentOf(line);
    return starts(line);
  });
  if (from < 0) return undefined;
  const goesOn = (line: string) => /^\s*(\{$|where\b|[)}].*[{:]$)/.test(line.trimEnd());
  const end = lines.findIndex(
    (line, index) => index > from && indentOf(line) >= 0 && indentOf(line) <= depth && !goesOn(line),
  );
  if (end < 0) return [from, lines.length];
  return [from, /^\s*([})\]]|end\b)/.test(lines[end] ?? "") ? end + 1 : end];
}

/** The excerpts that have been chosen so far. */
class Listing {
  readonly #files = new Map<string, string[]>();
  readonly #excerpts: Excerpt[] = [];
  #chars = 0;

  constructor(
    readonly store: GitStore,
    readonly commit: string,
  ) {}

  /** Gives nothing if the line is shown already, or if there is no room. */
  async add(path: string, focus: number, maxChars: number): Promise<Excerpt[]> {
    if (this.#excerpts.some((each) => each.path === path && each.from <= focus && focus < each.to)) return [];
    if (!this.#files.has(path)) {
      const text = (await readFileAt(this.store, this.commit, path, MAX_FILE_BYTES)) ?? "";
      this.#files.set(path, text.includes("\0") ? [] : text.trimEnd().split(/\r?\n/));
    }
    const lines = this.#files.get(path) ?? [];
    if (lines[focus] === undefined) return [];
    const { lines: most, before, after } = shapeOf(path);
    const [start, end] = blockAround(lines, focus, languageOf(path)) ?? [Math.max(0, focus - 8), focus + 6];
    // Rust's tests lie among the source, each below its attribute.
    const opening = lines
      .slice(Math.max(0, start - 1), start + 1)
      .join("\n")
      .trim();
    const isTest = isTestByDefault(path) || languageOf(path)?.inlineTests?.test(opening) === true;
    const from = end - start <= most ? start : Math.max(start, focus - before);
    const to = end - start <= most ? end : Math.min(end, Math.max(focus + after + 1, from + before + after));
    const excerpt = { path, focus, isTest, from, to: Math.min(to, lines.length), end: Math.min(end, lines.length) };
    const size = this.#linesOf(excerpt).join("\n").length + path.length;
    if (this.#chars + size > maxChars) return [];
    this.#chars += size;
    this.#excerpts.push(excerpt);
    return [excerpt];
  }

  nearestFirst(excerpt: Excerpt): string[] {
    const lines = this.#linesOf(excerpt);
    const after = excerpt.focus - excerpt.from + 1;
    return [...lines.slice(0, after).reverse(), ...lines.slice(after)];
  }

  /** Without line numbers, so that a model can copy from it into an edit. Excerpts that meet are joined. */
  text(): string {
    const joined: Excerpt[] = [];
    for (const path of this.#files.keys()) {
      for (const excerpt of this.#excerpts.filter((each) => each.path === path).sort((a, b) => a.from - b.from)) {
        const last = joined.at(-1);
        if (last?.path === path && excerpt.from <= last.to + 2)
          Object.assign(last, { to: Math.max(last.to, excerpt.to), end: Math.max(last.end, excerpt.end) });
        else joined.push({ ...excerpt });
      }
    }
    const shown = (each: Excerpt) =>
      `==> ${each.path}:${each.from + 1}-${each.to}${each.end > each.to ? ` (goes on to ${each.end})` : ""}\n${this.#linesOf(each).join("\n").trimEnd()}`;
    return joined.map(shown).join("\n");
  }

  #linesOf({ path, from, to }: Excerpt): string[] {
    const lines = this.#files.get(path)?.slice(from, to) ?? [];
    return lines.map((line) => (line.length > MAX_LINE_CHARS ? `${line.slice(0, MAX_LINE_CHARS)}[…]` : line));
  }
}
