import { branchOf } from "#shared/domain/task/task.js";
import { deleteBranchAt } from "#shared/git/push.js";
import { remoteBranches } from "#shared/git/remote.js";
import { closePullRequest } from "../offers/offer-text.js";
import type { ClaimedTask } from "./claimed-task.js";
import { onForge, onRemote } from "./remote-faults.js";

/** Takes back a cancelled or failed task's branch and pull request, unless a person has touched the branch. */
export async function withdraw(claimed: ClaimedTask): Promise<void> {
  const { held, repo, mirror } = claimed;
  const { offer } = held.task;
  const branch = branchOf(held.task);
  if (offer && repo.forge) {
    const branches = await onRemote(claimed, "reach", () => remoteBranches(repo, { signal: held.signal }));
    const isUntouched = (branches.get(branch) ?? offer.commit) === offer.commit;
    // Before the branch goes, since the forge would then close it without saying why.
    const pull = isUntouched && (await onForge(claimed, (forge) => closePullRequest(forge, claimed.redact(held.task))));
    if (pull) await claimed.record("close_pull_request", `Closed ${pull.url}`);
  }
  const outcome = offer
    ? await onRemote(claimed, "push", () => deleteBranchAt(mirror, branch, offer.commit, held.signal))
    : "gone";
  const reason = {
    deleted: `The branch ${branch} was withdrawn.`,
    gone: `The branch ${branch} is gone.`,
    touched: `A person has touched ${branch}, so it is left alone.`,
  }[outcome];
  if (outcome === "deleted") await claimed.record("delete_branch", reason);
  await claimed.apply({ type: "withdrawn", reason });
}
