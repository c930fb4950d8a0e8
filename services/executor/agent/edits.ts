// Changes to a file's bytes. Whatever is not edited stays as it is, bytes that are not UTF-8 too.
import { clip } from "#shared/base/text.js";

export interface Edit {
  path: string;
  old_string: string;
  new_string: string;
  replace_all?: boolean | undefined;
}

const BYTE_ORDER_MARK = "\ufeff";
const MAX_PLACES_NAMED = 8;
const MAX_MATCH_CHARS = 2000;
const MAX_COMPARED_CHARS = 300;
/** Below this, a line has too little in common with another to be what was meant. */
const LEAST_LIKENESS = 0.5;

/** The file with the edit made, or what a model needs to know to make it right. */
export function edited(bytes: Buffer, { path, old_string, new_string, replace_all }: Edit): Buffer | string {
  // In a file with both kinds of ending, this place may have either.
  const asGiven = Buffer.from(old_string);
  const isAsGiven = old_string.includes("\n") && bytes.includes(asGiven);
  const old = isAsGiven ? asGiven : Buffer.from(old_string.replace(/\r?\n/g, "\r\n"));
  const fresh = isAsGiven && !old_string.includes("\r") ? Buffer.from(new_string) : withEndingsOf(bytes, new_string);
  const at = bytes.indexOf(old);
  if (at < 0)
    return `old_string is not in ${path}. It must match exactly, spaces too.${nearestMatch(bytes.toString(), old_string)}`;
  // Latin-1 gives each byte a character of its own.
  const pieces = bytes.toString("latin1").split(old.toString("latin1"));
  if (replace_all || at === bytes.lastIndexOf(old)) return Buffer.from(pieces.join(fresh.toString("latin1")), "latin1");
  const lineAfter = (count: number) => pieces.slice(0, count).join(old_string).split("\n").length;
  const lines = pieces.slice(1, MAX_PLACES_NAMED + 1).map((_, index) => lineAfter(index + 1));
  return `old_string matches several places in ${path}, from line ${lines.join(", ")}. Add the lines around it.`;
}

/** New content for a file that exists, with its line endings and its byte-order mark. */
export function rewritten(old: Buffer, content: string): Buffer {
  const keepsMark = old.toString().startsWith(BYTE_ORDER_MARK) && !content.startsWith(BYTE_ORDER_MARK);
  return withEndingsOf(old, keepsMark ? BYTE_ORDER_MARK + content : content);
}

/** Models write bare line feeds, whatever the file has. Lines that it already has keep their ending, and new ones get its usual. */
function withEndingsOf(file: Buffer, text: string): Buffer {
  const lines = file
    .toString()
    .split(/(?<=\n)/)
    .filter((line) => line.endsWith("\n"));
  const crlf = lines.filter((line) => line.endsWith("\r\n")).length;
  if (crlf === 0) return Buffer.from(text);
  const usual = 2 * crlf >= lines.length ? "\r\n" : "\n";
  const known = new Map(lines.map((line) => [line.replace(/\r?\n$/, ""), line]));
  const given = text.split(/\r?\n/);
  const last = given.pop();
  return Buffer.from(given.map((words) => (words.trim() && known.get(words)) || words + usual).join("") + last);
}

/** Shows the lines that were most likely meant, which saves the model a request to read them. */
function nearestMatch(text: string, sought: string): string {
  const lines = text.split(/\r?\n/);
  const wanted = sought.trim().split(/\r?\n/);
  const first = startByEqualLines(lines, wanted) ?? startByLikeLine(lines, wanted);
  if (first === undefined) return " Nothing there is like it.";
  const [from, to] = [Math.max(0, first - 1), Math.min(lines.length, first + wanted.length + 1)];
  return ` The nearest match is in lines ${from + 1}-${to}:\n${clip(lines.slice(from, to).join("\n"), MAX_MATCH_CHARS)}`;
}

/** Each line that differs only in its spaces votes for where the text starts, by its length. */
function startByEqualLines(lines: string[], wanted: string[]): number | undefined {
  const squeezed = (line: string) => line.replace(/\s/g, "");
  const places = new Map(wanted.map((line, index) => [squeezed(line), index]));
  const votes = new Map<number, number>();
  let best = { start: 0, votes: 0 };
  for (const [index, line] of lines.map(squeezed).entries()) {
    const place = places.get(line);
    if (place === undefined || !/\w/.test(line)) continue;
    const start = index - place;
    const sum = (votes.get(start) ?? 0) + line.length;
    votes.set(start, sum);
    if (sum > best.votes) best = { start, votes: sum };
  }
  return best.votes > 0 ? best.start : undefined;
}

/** By the pairs of letters that a line shares with the longest one that is sought. */
function startByLikeLine(lines: string[], wanted: string[]): number | undefined {
  const pairsOf = (line: string) => {
    const letters = [...line.trim().slice(0, MAX_COMPARED_CHARS)];
    return new Set(letters.slice(1).map((letter, index) => letters[index] + letter));
  };
  const longest = wanted.reduce((a, b) => (b.trim().length > a.trim().length ? b : a));
  const pairs = pairsOf(longest);
  let best = { index: -1, likeness: LEAST_LIKENESS };
  for (const [index, line] of lines.entries()) {
    const own = pairsOf(line);
    const shared = [...own].filter((pair) => pairs.has(pair)).length;
    // What is sought may be only a part of its line, so the line's own length counts for less.
    const likeness = shared / (0.75 * pairs.size + 0.25 * own.size);
    if (likeness > best.likeness) best = { index, likeness };
  }
  return best.index < 0 ? undefined : best.index - wanted.indexOf(longest);
}
