import { branchOf } from "#shared/domain/task/task.js";
import { deleteBranchAt } from "#shared/git/push.js";
import { remoteBranches } from "#shared/git/remote-refs.js";
import { closePullRequest } from "../offers/pull-request.js";
import type { ClaimedTask } from "./claimed-task.js";
import { onForge, onRemote } from "./remote-faults.js";

/** Takes back a cancelled or failed task's branch and pull request, unless a person has touched the branch. */
export async function withdraw(claimed: ClaimedTask): Promise<void> {
  const branch = branchOf(claimed.held.task);
  const outcome = await takeBack(claimed, branch);
  const reason = {
    deleted: `The branch ${branch} was withdrawn.`,
    gone: `The branch ${branch} is gone.`,
    touched: `A person has touched ${branch}, so it is left alone.`,
  }[outcome];
  if (outcome === "deleted") await claimed.record("delete_branch", reason);
  await claimed.apply({ type: "withdrawn", reason });
}

async function takeBack(claimed: ClaimedTask, branch: string): Promise<"deleted" | "gone" | "touched"> {
  const { held, repo, mirror } = claimed;
  const { offer, earlier_offer, is_touched } = held.task;
  if (!offer) return "gone";
  const tip = (await onRemote(claimed, "reach", () => remoteBranches(repo, { signal: held.signal }))).get(branch);
  if (tip && (is_touched || ![offer.commit, earlier_offer].includes(tip))) return "touched";
  // Before the branch goes, since the forge would then close it without saying why.
  const pull = await onForge(claimed, (forge) => closePullRequest(forge, claimed.redact(held.task)));
  if (pull) await claimed.record("close_pull_request", `Closed ${pull.url}`);
  return onRemote(claimed, "push", () => deleteBranchAt(mirror, branch, tip ?? offer.commit, held.signal));
}
