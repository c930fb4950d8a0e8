import { headline } from "#shared/base/text.js";
import type { FileChange, Hunk } from "#shared/domain/change.js";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { changesBetween } from "#shared/git/diff.js";
import { commitsBetween } from "#shared/git/history.js";
import type { GitStore } from "#shared/git/local.js";
import type { ChangedFile } from "../files/changed-files.js";
import type { Suspicion } from "./added-code.js";

const RECENT_COMMITS = 50;
/** Of these, undoing any one part is a revert, whatever else the change does. */
const LATEST_COMMITS = 5;

const SLASH_COMMENT = /(^|\s)(\/\/|\/\*).*|^\s*(\*\s|\*\/).*/;
const HASH_COMMENT = /(^|\s)#(\s|$).*/;

function withoutComments<Change extends FileChange>(change: Change): Change {
  const grammar = languageOf(change.path)?.grammar ?? "bash";
  const comment = ["bash", "python", "ruby"].includes(grammar) ? HASH_COMMENT : SLASH_COMMENT;
  const bare = (lines: string[]) => lines.map((line) => line.replace(comment, ""));
  return {
    ...change,
    hunks: change.hunks.map((hunk) => ({ ...hunk, added: bare(hunk.added), removed: bare(hunk.removed) })),
  };
}

/** Lines without their layout. */
function codeOf(lines: string[]): string[] {
  return lines.map((line) => line.replace(/[\s;,]/g, "").replaceAll("'", '"')).filter((line) => /\w/.test(line));
}

/** How many more of each word and sign there are after this hunk. */
function gainOf({ added, removed }: Hunk): Map<string, number> {
  const gain = new Map<string, number>();
  function count(lines: string[], step: number) {
    const code = codeOf(lines.map((line) => line.replace(/\b\s+\b/g, "·"))).join("·");
    for (const token of code.match(/\w+|[^\w·]/g) ?? []) gain.set(token, (gain.get(token) ?? 0) + step);
  }
  count(added, 1);
  count(removed, -1);
  return gain;
}

/**
 * Tells whether `others` take back all that a hunk did: line for line, or word for word on a line that both touch.
 * They are indexed by line, since a generated file has thousands of hunks.
 */
function undoneBy(others: Hunk[]): (hunk: Hunk) => boolean {
  const read = others.map((each) => ({ added: codeOf(each.added), removed: codeOf(each.removed), gain: gainOf(each) }));
  function byLine(side: "added" | "removed") {
    const index = new Map<string, Set<(typeof read)[number]>>();
    for (const each of read) for (const line of each[side]) index.set(line, (index.get(line) ?? new Set()).add(each));
    return index;
  }
  const [taken, given] = [byLine("removed"), byLine("added")];
  return (hunk) => {
    const [added, removed] = [codeOf(hunk.added), codeOf(hunk.removed)];
    const takers = [...new Set(added)].flatMap((line) => [...(taken.get(line) ?? [])]);
    // New lines that are only rewritten have not been taken back.
    if (added.every((line) => taken.has(line)) && removed.every((line) => given.has(line)))
      return removed.length > 0 || takers.some((each) => each.added.length === 0);
    const touching = [
      ...new Set([...takers, ...[...new Set(removed)].flatMap((line) => [...(given.get(line) ?? [])])]),
    ];
    if (added.length === 0 || touching.length === 0) return false;
    const gain = [...gainOf(hunk)].filter(([, count]) => count !== 0);
    const lossOf = (token: string) => touching.reduce((sum, each) => sum - (each.gain.get(token) ?? 0), 0);
    return gain.some(([, count]) => count < 0) && gain.every(([token, count]) => lossOf(token) === count);
  };
}

const changesCode = (hunk: Hunk) => codeOf(hunk.added).join() !== codeOf(hunk.removed).join();

/** Without the hunks whose lines have mostly gone to a file that the earlier commit did not touch. */
function withoutMoves(changes: FileChange[], earlier: FileChange[]): FileChange[] {
  const others = changes.filter(({ path }) => earlier.every((each) => each.path !== path));
  const arrived = new Set(codeOf(others.flatMap(({ hunks }) => hunks.flatMap(({ added }) => added))));
  function hasMoved({ removed }: Hunk): boolean {
    const lines = codeOf(removed);
    return 2 * lines.filter((line) => arrived.has(line)).length > lines.length;
  }
  return changes.map((change) => ({ ...change, hunks: change.hunks.filter((hunk) => !hasMoved(hunk)) }));
}

/** The recent commit that the change undoes, wholly or in part, or an older one if undoing it is all that it does. */
export async function findRevert(store: GitStore, base: string, changed: ChangedFile[]): Promise<Suspicion[]> {
  const files = changed.map(withoutComments);
  const own = files
    .filter(({ role, status }) => role !== "test" || status === "deleted")
    .filter(({ hunks }) => hunks.some(changesCode));
  if (own.length === 0) return [];
  const recent = await commitsBetween(store, null, base, RECENT_COMMITS);
  const touching = await commitsBetween(
    store,
    null,
    base,
    RECENT_COMMITS,
    own.slice(0, 200).map(({ path }) => path),
  );
  const hunksOf = (changes: FileChange[], path: string) => changes.find((each) => each.path === path)?.hunks ?? [];

  for (const { commit, subject, author } of touching) {
    const age = recent.findIndex((each) => each.commit === commit);
    const theirs = (await changesBetween(store, null, commit)).map(withoutComments);
    const staying = withoutMoves(own, theirs);
    // Taking a few lines out of a new file is no revert of it.
    const edited = theirs.filter(
      ({ path, status }) => status !== "added" || own.some((file) => file.path === path && file.status === "deleted"),
    );
    const undone = (changes: FileChange[], by: FileChange[]) =>
      changes.flatMap(({ path, hunks }) => hunks.filter(changesCode).map(undoneBy(hunksOf(by, path))));
    const ofTheirs = undone(
      edited.filter(({ path }) => own.some((file) => file.path === path)),
      staying,
    );
    const isAllItDoes = undone(own, edited).every(Boolean);
    const isAllInItsFiles = ofTheirs.length > 0 && ofTheirs.every(Boolean);
    const isRevert =
      age < 0
        ? isAllInItsFiles && isAllItDoes
        : isAllInItsFiles || isAllItDoes || (age < LATEST_COMMITS && ofTheirs.some(Boolean));
    if (!isRevert) continue;
    const extent = undone(theirs, files).every(Boolean) ? "" : "part of ";
    const detail = `It is a revert: it undoes ${extent}commit ${commit.slice(0, 12)} "${headline(subject, 200)}" by ${author}.`;
    return [{ label: "revert", detail }];
  }
  return [];
}
