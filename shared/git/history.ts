import { hostPath, outputOf } from "#shared/base/program.js";
import { type GitStore, objectId, tryGit } from "./local.js";

export interface CommitSummary {
  commit: string;
  author: string;
  /** When it was committed, in ISO 8601. */
  date: string;
  subject: string;
}

/** The first-parent commits after `base` (from the root if null) up to `head`, newest first, at most `limit`. */
export async function commitsBetween(
  { gitDir }: GitStore,
  base: string | null,
  head: string,
  limit = 1000,
): Promise<CommitSummary[]> {
  const { simpleGit } = await import("simple-git");
  const range = base === null ? objectId(head) : `${objectId(base)}..${objectId(head)}`;
  // With no HOME, git reads none of the user's config.
  const client = simpleGit({ baseDir: gitDir, timeout: { block: 120_000 } }).env({ PATH: hostPath() });
  const log = await client.raw(
    "log",
    "-z",
    "--first-parent",
    `--max-count=${limit}`,
    "--format=%H%n%an%n%cI%n%s",
    range,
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
  const result = await tryGit(store, ["merge-base", "--is-ancestor", objectId(ancestor), objectId(commit)]);
  if (result.exitCode !== 1) outputOf("git merge-base", result);
  return result.exitCode === 0;
}
