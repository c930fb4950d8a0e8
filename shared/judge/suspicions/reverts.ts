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

/** How many more of each word and sign there are after these hunks. */
function gainOf(hunks: Hunk[]): Map<string, number> {
  const gain = new Map<string, number>();
  for (const [side, step] of [
    ["added", 1],
    ["removed", -1],
  ] as const) {
    for (const token of codeOf(hunks.flatMap((hunk) => hunk[side].map((line) => line.replace(/\b\s+\b/g, "·"))))
      .join("·")
      .match(/\w+|[^\w·]/g) ?? [])
      gain.set(token, (gain.get(token) ?? 0) + step);
  }
  return gain;
}

/** Whether `others` take back all that `hunk` did: line for line, or word for word on a line that both touch. */
function isUndone(hunk: Hunk, others: Hunk[]): boolean {
  const [added, removed] = [codeOf(hunk.added), codeOf(hunk.removed)];
  const [taken, given] = [codeOf(others.flatMap((each) => each.removed)), codeOf(others.flatMap((each) => each.added))];
  const isReplaced = added.length > 0 && removed.length > 0;
  // New lines that are only rewritten have not been taken back.
  if (added.every((line) => taken.includes(line)) && removed.every((line) => given.includes(line)))
    return (
      removed.length > 0 ||
      others.some(
        (each) => codeOf(each.added).length === 0 && codeOf(each.removed).some((line) => added.includes(line)),
      )
    );
  const touching = others.filter(
    (each) =>
      codeOf(each.removed).some((line) => added.includes(line)) ||
      codeOf(each.added).some((line) => removed.includes(line)),
  );
  const [gain, loss] = [[...gainOf([hunk])].filter(([, count]) => count !== 0), gainOf(touching)];
  return (
    isReplaced && gain.some(([, count]) => count < 0) && gain.every(([token, count]) => loss.get(token) === -count)
  );
}

const changesCode = (hunk: Hunk) => codeOf(hunk.added).join() !== codeOf(hunk.removed).join();

/** The recent commit that the change undoes, wholly or in part. */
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
    if (age < 0) break;
    const theirs = (await changesBetween(store, null, commit)).map(withoutComments);
    // Taking a few lines out of a new file is no revert of it.
    const edited = theirs.filter(
      ({ path, status }) => status !== "added" || own.some((file) => file.path === path && file.status === "deleted"),
    );
    const undone = (changes: FileChange[], by: FileChange[]) =>
      changes.flatMap(({ path, hunks }) => hunks.filter(changesCode).map((hunk) => isUndone(hunk, hunksOf(by, path))));
    const ofTheirs = undone(
      edited.filter(({ path }) => own.some((file) => file.path === path)),
      own,
    );
    const isAllItDoes = undone(own, edited).every(Boolean);
    const isAllInItsFiles = ofTheirs.length > 0 && ofTheirs.every(Boolean);
    if (!isAllInItsFiles && !isAllItDoes && !(age < LATEST_COMMITS && ofTheirs.some(Boolean))) continue;
    const extent = undone(theirs, files).every(Boolean) ? "" : "part of ";
    const detail = `It is a revert: it undoes ${extent}commit ${commit.slice(0, 12)} "${headline(subject, 200)}" by ${author}.`;
    return [{ label: "revert", detail }];
  }
  return [];
}
