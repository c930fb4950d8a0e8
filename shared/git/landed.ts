// How a merge shows in the watched branch when the offer's own commits and its exact patch are not there.
import type { FileChange } from "#shared/domain/change.js";
import { changesBetween } from "./diff.js";
import { type GitStore, gitLine, objectId } from "./local.js";

const MIN_SHARE = 0.6;
const MIN_LIKENESS = 0.7;
const MAX_LINES_COMPARED = 500;

/** Whether a commit between the two has this line in its message, as a squash has the messages of its parts. */
export async function hasCommitSaying(store: GitStore, base: string, head: string, words: string): Promise<boolean> {
  const range = `${objectId(base)}..${objectId(head)}`;
  return (await gitLine(store, ["rev-list", "--max-count=1", "--fixed-strings", `--grep=${words}`, range])) !== "";
}

const tokensOf = (line: string): string[] => line.match(/[\p{L}\p{N}_]+|[^\s"'`]/gu) ?? [];

/** The tokens of `all` that `taken` does not account for. */
function without(all: string[], taken: string[]): string[] {
  const left = new Map<string, number>();
  for (const token of taken) left.set(token, (left.get(token) ?? 0) + 1);
  return all.filter((token) => {
    const count = left.get(token) ?? 0;
    left.set(token, count - 1);
    return count <= 0;
  });
}

const shareIn = (wanted: string[], found: string[]) => 1 - without(wanted, found).length / (wanted.length || 1);

const linesOf = (change: FileChange | undefined, side: "added" | "removed") =>
  (change?.hunks ?? [])
    .flatMap((hunk) => hunk[side])
    .map(tokensOf)
    .filter((tokens) => tokens.length > 0);

/** Whether `head` has gained most of what `commit` changes, allowing for layout, a renamed word or a comment. */
export async function containsEditedPatch(
  store: GitStore,
  head: string,
  base: string,
  commit: string,
  leftOut: string[] = [],
): Promise<boolean> {
  const [offered, landed] = await Promise.all([changesBetween(store, base, commit), changesBetween(store, base, head)]);
  const byPath = new Map(landed.map((change) => [change.path, change]));
  const total = { lines: 0, alike: 0, tokens: 0, found: 0 };
  for (const ours of offered.filter(({ binary, path }) => !binary && !leftOut.includes(path))) {
    const theirs = byPath.get(ours.path);
    const side = linesOf(ours, "added").length > 0 ? "added" : "removed";
    const other = side === "added" ? "removed" : "added";
    const [lines, candidates] = [linesOf(ours, side).slice(0, MAX_LINES_COMPARED), linesOf(theirs, side)];
    // A formatter may have spread one line over several.
    const spans = candidates
      .slice(0, 4 * MAX_LINES_COMPARED)
      .map((_, index) => candidates.slice(index, index + 3).flat());
    total.lines += lines.length;
    total.alike += lines.filter((line) => spans.some((each) => shareIn(line, each) >= MIN_LIKENESS)).length;
    // A line is much like what it replaced, so what is new in it must have arrived too.
    const news = without(linesOf(ours, side).flat(), linesOf(ours, other).flat());
    total.tokens += news.length;
    total.found += news.length - without(news, without(candidates.flat(), linesOf(theirs, other).flat())).length;
  }
  return total.lines > 0 && total.alike >= MIN_SHARE * total.lines && total.found >= MIN_SHARE * total.tokens;
}
