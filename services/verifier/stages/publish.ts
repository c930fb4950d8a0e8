import { Problem } from "#shared/base/problem.js";
import { branchOf, type Work } from "#shared/domain/task/task.js";
import { MAX_BASE_MOVES, withWarning } from "#shared/domain/task/verdicts.js";
import type { Warning } from "#shared/domain/verdict.js";
import { createBundle } from "#shared/git/bundle.js";
import { commitTree } from "#shared/git/commit.js";
import { isAncestor } from "#shared/git/history.js";
import { uploadLfs } from "#shared/git/lfs.js";
import type { Mirror } from "#shared/git/mirror.js";
import { deleteBranchAt, pushNew } from "#shared/git/push.js";
import { remoteBranches } from "#shared/git/remote.js";
import { saveArtifact } from "#shared/store/artifacts.js";
import { commitMessage, ensurePullRequest } from "../offers/offer-text.js";
import type { ClaimedTask } from "./claimed-task.js";
import { followHead } from "./follow-head.js";
import { bringIn, onForge, onRemote } from "./remote-faults.js";

/** Records the commit, pushes it, opens its pull request, and records that. Dying between any two of them changes nothing. */
export async function publish(claimed: ClaimedTask): Promise<void> {
  const { held, mirror } = claimed;
  const { base, id } = held.task;
  if (!base) throw new Error(`Task ${id} has passed without a base`);
  if (await isOvertaken(claimed)) await claimed.apply({ type: "offer_unsent" });
  const stand = held.task.offer ? {} : await followHead(claimed, base);
  if (stand === "moved on") return;
  const commit = await bringIn(
    claimed,
    base.commit,
    held.task.offer ?? (await recordOffer(claimed, base.commit, stand.warning)),
  );
  const branch = branchOf(held.task);
  await makeWay(claimed, branch, commit);
  const isThere = await onRemote(claimed, "push", () => push(mirror, commit, branch, held.signal));
  if (!isThere) {
    throw new Problem(
      `The branch ${branch} exists with other commits, and Nightkeep never overwrites a branch.`,
      "Delete or rename it, then retry the task.",
    );
  }
  await claimed.record("push", `Pushed ${branch} at ${commit.slice(0, 12)}.`);
  const pull = await onForge(claimed, (forge) => ensurePullRequest(forge, claimed.redact(held.task)));
  if (pull) await claimed.record("pull_request", `Opened ${pull.url}`);
  await claimed.apply({ type: "offered", url: pull?.url ?? null });
}

/** A push that was refused may wait for hours. One whose holder was lost may still arrive, so its commit must stand. */
async function isOvertaken(claimed: ClaimedTask): Promise<boolean> {
  const { task, signal } = claimed.held;
  if (!task.offer || task.setbacks === 0 || task.crashes > 0 || task.lost_fences || !task.base) return false;
  const branches = await onRemote(claimed, "reach", () => remoteBranches(claimed.mirror.remote, { signal }));
  const hasMoved = branches.get(task.base.branch) !== task.base.commit;
  return hasMoved && !branches.has(branchOf(task)) && (task.base_moves ?? 0) < MAX_BASE_MOVES;
}

/** A retried task takes back its own earlier branch, unless a person has touched it. */
async function makeWay(claimed: ClaimedTask, branch: string, commit: string): Promise<void> {
  const { held, mirror } = claimed;
  const earlier = held.task.earlier_offer;
  if (!earlier || earlier === commit) return;
  const outcome = await onRemote(claimed, "push", () => deleteBranchAt(mirror, branch, earlier, held.signal));
  if (outcome === "deleted")
    await claimed.record("delete_branch", `Withdrew the earlier offer ${earlier.slice(0, 12)}.`);
}

/** Only the candidate's tree was judged, so the commits that led to it are left behind. */
async function recordOffer(claimed: ClaimedTask, base: string, warning: Warning | undefined): Promise<Work> {
  const { context, held, mirror } = claimed;
  const { task } = held;
  const judged = await bringIn(claimed, base, task.work);
  const source = { remote: mirror.remote, trusted: base, signal: held.signal };
  const commit = await commitTree(mirror, {
    treeOf: await onRemote(claimed, "push", () => uploadLfs(mirror, source, judged)),
    parent: base,
    message: commitMessage(claimed.redact(withWarning(task, warning))),
    at: context.clock.now(),
  });
  const bundle = await saveArtifact(context.bus, task.id, "offer", await createBundle(mirror, base, commit));
  const offer = { ...task.work, commit, bundle };
  await claimed.apply({ type: "offer_recorded", offer, warning });
  return offer;
}

/** A person may have built on the branch between an earlier holder's push and its death. That push still counts. */
async function push(mirror: Mirror, commit: string, branch: string, signal: AbortSignal): Promise<boolean> {
  if ((await pushNew(mirror, commit, branch, signal)) === "pushed") return true;
  const tip = (await remoteBranches(mirror.remote, { signal })).get(branch);
  if (!tip) return false;
  await mirror.ensure(tip, signal);
  return isAncestor(mirror, commit, tip);
}
