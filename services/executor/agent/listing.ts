// Excerpts of a commit's files, each cut to its function, within a size.
import type { Language } from "#shared/ecosystems/ecosystem.js";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { isTestByDefault } from "#shared/ecosystems/files.js";
import { readFileAt } from "#shared/git/files.js";
import type { GitStore } from "#shared/git/local.js";

const MAX_FILE_BYTES = 2 ** 20;
const MAX_LINE_CHARS = 400;
/** A longer function is shown only around the line in question. */
const SHAPES = {
  test: { frames: 4, lines: 30, before: 14, after: 3 },
  source: { frames: 4, lines: 70, before: 25, after: 15 },
};

/** Lines count from 0 here, and `to` is not among them. */
export interface Excerpt {
  path: string;
  from: number;
  to: number;
  focus: number;
  /** The last line of its function. */
  end: number;
  isTest: boolean;
}

export const shapeOf = (path: string) => SHAPES[isTestByDefault(path) ? "test" : "source"];

export function nameDefinedBy(line: string, language: Language | undefined): string | undefined {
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
  const first = lines.slice(0, from).findLastIndex((line) => !/^\s*@\w/.test(line)) + 1;
  if (end < 0) return [first, lines.length];
  return [first, /^\s*([})\]]|end\b)/.test(lines[end] ?? "") ? end + 1 : end];
}

/** The excerpts that have been chosen so far. */
export class Listing {
  readonly #files = new Map<string, string[]>();
  readonly #excerpts: Excerpt[] = [];
  readonly #known: string;
  #chars = 0;

  /** `diff` is shown already, so a test that lies whole in it takes no room. */
  constructor(
    readonly store: GitStore,
    readonly commit: string,
    diff: string,
  ) {
    this.#known = diff.replace(/^-.*\n/gm, "").replace(/^[+ ]/gm, "");
  }

  /** Gives nothing if the line is shown already, or if there is no room. */
  async add(path: string, focus: number, maxChars: number): Promise<Excerpt[]> {
    if (this.#excerpts.some((each) => each.path === path && each.from <= focus && focus < each.to)) return [];
    const lines = await this.#read(path);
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
    return this.#keep(excerpt, maxChars);
  }

  async addWhole(path: string, maxChars: number): Promise<Excerpt[]> {
    const { length } = await this.#read(path);
    return length > 0 ? this.#keep({ path, focus: 0, isTest: false, from: 0, to: length, end: length }, maxChars) : [];
  }

  async #read(path: string): Promise<string[]> {
    if (!this.#files.has(path)) {
      const text = (await readFileAt(this.store, this.commit, path, MAX_FILE_BYTES)) ?? "";
      this.#files.set(path, text.includes("\0") ? [] : text.trimEnd().split(/\r?\n/));
    }
    return this.#files.get(path) ?? [];
  }

  #isKnown(excerpt: Excerpt): boolean {
    return excerpt.isTest && this.#known.includes(this.#linesOf(excerpt).join("\n").trimEnd());
  }

  #keep(excerpt: Excerpt, maxChars: number): Excerpt[] {
    const size = this.#isKnown(excerpt) ? 0 : this.#linesOf(excerpt).join("\n").length + excerpt.path.length;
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
    const fresh = this.#excerpts.filter((each) => !this.#isKnown(each));
    for (const path of this.#files.keys()) {
      for (const excerpt of fresh.filter((each) => each.path === path).sort((a, b) => a.from - b.from)) {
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
