import { headline } from "#shared/base/text.js";
import type { RepoConfig } from "#shared/config/config.js";
import type { FileChange } from "#shared/domain/change.js";
import { changesBetween } from "#shared/git/diff.js";
import { grepAt } from "#shared/git/files.js";
import { commitsBetween } from "#shared/git/history.js";
import { hasCommit, openMirror } from "#shared/git/mirror.js";
import type { Planning } from "../planning.js";

const MAX_COMMITS = 30;
const RECENT_COMMITS = 10;
const MARKER = "\\b(TODO|FIXME|HACK|XXX)\\b";

/** Lists of lines, by their headings. */
export type Listing = Record<string, string[]>;

/** What happened between two heads. With nothing to compare, it is the latest commits and the TODOs as they stand. */
export async function repoChanges(
  planning: Planning,
  repo: RepoConfig,
  since: string | null,
  head: string,
): Promise<Listing> {
  const mirror = await openMirror(planning.dataDir, repo);
  await mirror.ensure(head, planning.signal);
  const commits = async (base: string | null, limit: number) =>
    (await commitsBetween(mirror, base, head, limit)).map(
      ({ commit, author, subject }) => `${commit.slice(0, 8)} ${author}: ${subject}`,
    );
  // A force-push may have taken the earlier head away, and a vendored tree may be too large to diff.
  if (since !== null && since !== head && (await hasCommit(mirror, since))) {
    const changes = await changesBetween(mirror, since, head).catch(() => []);
    return {
      "Commits since the last look": await commits(since, MAX_COMMITS),
      "Changed files": changes.map(({ status, path }) => `${status} ${path}`),
      "New TODOs": changes.flatMap(newTodos),
    };
  }
  const todos = await grepAt(mirror, head, MARKER, { limit: MAX_COMMITS });
  return {
    [since === head ? "Latest commits (none is new)" : "Latest commits"]: await commits(null, RECENT_COMMITS),
    "Existing TODOs": todos.map(({ path, line, text }) => `${path}:${line}: ${text}`),
  };
}

/** One that only moved within its file is not new. */
function newTodos({ path, binary, hunks }: FileChange): string[] {
  if (binary) return [];
  const marker = new RegExp(MARKER);
  const removed = new Set(hunks.flatMap((hunk) => hunk.removed.map((line) => line.trim())));
  return hunks.flatMap(({ added, newStart }) =>
    added.flatMap((line, index) =>
      marker.test(line) && !removed.has(line.trim()) ? [`${path}:${newStart + index}: ${headline(line, 200)}`] : [],
    ),
  );
}
