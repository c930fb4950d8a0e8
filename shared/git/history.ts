import { type GitStore, gitIn, objectId } from "./local.js";
export interface CommitSummary {
  commit: string;
  author: string;
  /** When it was committed, in ISO 8601. */
  date: string;
  subject: string;
}

/** The first-parent commits after `base` (from the root if null) up to `head`, newest first, at most `limit`. With `paths`, those that change one. */
export async function commitsBetween(
  { gitDir }: GitStore,
  base: string | null,
  head: string,
  limit = 1000,
  paths: string[] = [],
): Promise<CommitSummary[]> {
  const range = base === null ? objectId(head) : `${objectId(base)}..${objectId(head)}`;
  // Not `log()`, whose separators a commit's subject could hold.
  const format = "--format=%H%n%an%n%cI%n%s";
  const log = await (await gitIn(gitDir)).raw(
    "log",
    "-z",
    "--first-parent",
    `--max-count=${limit}`,
    format,
    range,
    "--",
    ...paths.map((path) => `:(literal)${path}`),
  );
  return log
    .split("\0")
    .slice(0, -1)
    .map((entry) => {
      const [commit = "", author = "", date = "", subject = ""] = entry.split("\n");
      return { commit, author, date, subject };
    });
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
  { gitDir }: GitStore,
  head: string,
  { after, paths = [], limit }: { after?: string; paths?: string[]; limit: number },
) {
  const range = after ? `${objectId(after)}..${objectId(head)}` : objectId(head);
  const flags = ["-z", "--no-merges", `--max-count=${limit}`, "--format=%an <%ae>%n%s%n%(trailers:only,unfold)"];
  const log = await (await gitIn(gitDir)).raw(
    "log",
    ...flags,
    range,
    "--",
    ...paths.map((path) => `:(literal)${path}`),
  );
  return log
    .split("\0")
    .slice(0, -1)
    .map((entry) => {
      const [author = "", subject = "", ...trailers] = entry.split("\n");
      return { author, subject, trailers };
    });
}
