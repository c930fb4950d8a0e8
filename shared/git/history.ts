import { type GitStore, gitIn, objectId } from "./local.js";
export interface CommitSummary {
  commit: string;
  author: string;
  /** When it was committed, in ISO 8601. */
  date: string;
  subject: string;
}

/** The lines that `flags` format for each commit. Not simple-git's `log()`, whose separators a subject could hold. */
async function logLines({ gitDir }: GitStore, flags: string[], after: string | null, head: string, paths: string[]) {
  const range = after === null ? objectId(head) : `${objectId(after)}..${objectId(head)}`;
  const log = await (await gitIn(gitDir)).raw(
    "log",
    "-z",
    ...flags,
    range,
    "--",
    ...paths.map((path) => `:(literal)${path}`),
  );
  return log
    .split("\0")
    .slice(0, -1)
    .map((entry) => entry.split("\n"));
}

/** The first-parent commits after `base` (from the root if null) up to `head`, newest first, at most `limit`. With `paths`, those that change one. */
export async function commitsBetween(
  store: GitStore,
  base: string | null,
  head: string,
  limit = 1000,
  paths: string[] = [],
): Promise<CommitSummary[]> {
  const flags = ["--first-parent", `--max-count=${limit}`, "--format=%H%n%an%n%cI%n%s"];
  const entries = await logLines(store, flags, base, head, paths);
  return entries.map(([commit = "", author = "", date = "", subject = ""]) => ({ commit, author, date, subject }));
}

/** A commit counts as its own ancestor. Both must be in the mirror. */
export async function isAncestor(store: GitStore, ancestor: string, commit: string): Promise<boolean> {
  return (await mergeBase(store, ancestor, commit)) === ancestor;
}

export async function treeOf({ gitDir }: GitStore, commit: string): Promise<string> {
  return (await gitIn(gitDir)).revparse(`${objectId(commit)}^{tree}`);
}

/** Where the two parted, if they share any history. */
export async function mergeBase({ gitDir }: GitStore, one: string, other: string): Promise<string | undefined> {
  return (await (await gitIn(gitDir)).raw("merge-base", objectId(one), objectId(other))).trim() || undefined;
}

/** The latest commits that are no merges, on any branch that led to `head`. With `paths`, those that change one. */
export async function latestCommits(
  store: GitStore,
  head: string,
  { after, paths = [], limit }: { after?: string; paths?: string[]; limit: number },
) {
  const flags = ["--no-merges", `--max-count=${limit}`, "--format=%an <%ae>%n%s%n%(trailers:only,unfold)"];
  const entries = await logLines(store, flags, after || null, head, paths);
  return entries.map(([author = "", subject = "", ...trailers]) => ({ author, subject, trailers }));
}
