import { branchOf } from "../../../shared/domain/task/task.js";
import { deleteBranchAt } from "../../../shared/git/push.js";
import type { Case } from "./case.js";
import { onRemote } from "./remote-faults.js";

/** Takes back a cancelled task's branch, unless a person has touched it. */
export async function withdraw(taken: Case): Promise<void> {
  const { held, checker } = taken;
  const { offer } = held.task;
  const branch = branchOf(held.task);
  const outcome = offer
    ? await onRemote(taken, "push", () => deleteBranchAt(checker.mirror, branch, offer.commit, held.signal))
    : "gone";
  const reason = {
    deleted: `The branch ${branch} was withdrawn.`,
    gone: `The branch ${branch} is gone.`,
    touched: `A person has touched ${branch}, so it is left alone.`,
  }[outcome];
  if (outcome === "deleted") await taken.record("delete_branch", reason);
  await taken.apply({ type: "withdrawn", reason });
}
