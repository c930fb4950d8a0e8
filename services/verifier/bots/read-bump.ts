import type { RepoConfig } from "#shared/config/config.js";
import { overlay, rebase } from "#shared/git/commit.js";
import { changesBetween } from "#shared/git/diff.js";
import { latestCommits, mergeBase } from "#shared/git/history.js";
import type { Mirror } from "#shared/git/mirror.js";
import type { Head } from "#shared/git/remote.js";
import { isDependencyChange } from "#shared/judge/approvals.js";
import { readChange } from "#shared/judge/files/changed-files.js";
import { changesOnlyDependencies } from "#shared/judge/files/manifests.js";

const MAX_COMMITS = 100;

/** A bot's branch as one commit on the head, and what of that is its bump. A sentence says why it cannot be taken. */
export async function readBump(mirror: Mirror, repo: RepoConfig, tip: Head, head: Head) {
  const fork = await mergeBase(mirror, tip.commit, head.commit);
  if (!fork) return `${tip.branch} shares no history with ${head.branch}.`;
  const commits = await latestCommits(mirror, tip.commit, { after: head.commit, limit: MAX_COMMITS });
  if (new Set(commits.map(({ author }) => author)).size > 1) return `A person has committed to ${tip.branch}.`;
  const { commit: whole } = await rebase(mirror, tip.commit, { base: fork, head: head.commit });
  if (!whole) return `The bot has not rebased ${tip.branch} yet.`;
  const changes = await changesBetween(mirror, head.commit, whole);
  if (changes.length === 0) return `${head.branch} has that change already.`;
  const { files } = await readChange(mirror, repo, { base: head.commit, candidate: whole, changes });
  const paths = files
    .filter((file) => isDependencyChange(file) && changesOnlyDependencies(file.path, file.before, file.after))
    .map(({ path }) => path);
  return { tip, whole, paths, dependencies: await overlay(mirror, head.commit, whole, paths) };
}
