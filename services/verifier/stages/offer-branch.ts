import { Problem } from "#shared/base/problem.js";
import { branchOf, currentRevision, isAskedFor, type Revising } from "#shared/domain/task/task.js";
import { type Rebased, rebase } from "#shared/git/commit.js";
import { forkOf } from "#shared/git/fork.js";
import type { Head } from "#shared/git/remote.js";
import { remoteBranches } from "#shared/git/remote-refs.js";
import type { ClaimedTask } from "./claimed-task.js";
import { bringIn, onRemote } from "./remote-faults.js";

/** Where the offer's branch is now, with all that it holds in the mirror. */
export async function fetchTip(claimed: ClaimedTask, branch = branchOf(claimed.held.task)): Promise<Head> {
  const { mirror, held } = claimed;
  const commit = (await onRemote(claimed, "reach", () => remoteBranches(mirror.remote, { signal: held.signal }))).get(
    branch,
  );
  if (!commit) throw new Problem(`The branch ${branch} is gone.`);
  await onRemote(claimed, "reach", () => mirror.ensure(commit, held.signal));
  return { branch, commit };
}

/** What the branch changes, as one commit on `head`. Throws a Problem where Nightkeep must leave the branch alone. */
export async function offerOn(claimed: ClaimedTask, { standing }: Revising, tip: Head, head: Head): Promise<Rebased> {
  const { mirror, held } = claimed;
  const base = standing.base.commit;
  const isOwn = tip.commit === standing.offer.commit;
  // The stored work has an LFS file's content, where the branch has a pointer.
  const work = await bringIn(claimed, base, standing.work);
  const { fork, isDropped } = await forkOf(mirror, tip.commit, { base, head: head.commit });
  if (!isOwn || held.task.is_touched) {
    const revision = currentRevision(held.task);
    if (revision && !isAskedFor(revision))
      throw new Problem(`A person has touched ${tip.branch}, so it is left alone.`);
    if (isDropped)
      throw new Problem(
        `${tip.branch} holds commits that a force-push took off ${head.branch}, and a person has touched it.`,
        "Rebase it, then ask again.",
      );
  }
  return isOwn
    ? rebase(mirror, work, { base, head: head.commit })
    : rebase(mirror, tip.commit, { base: fork, head: head.commit });
}
