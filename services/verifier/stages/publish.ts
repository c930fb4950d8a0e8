import { ifProblem, Problem, Setback } from "#shared/base/problem.js";
import { branchOf, type Revising, type Work } from "#shared/domain/task/task.js";
import { MAX_BASE_MOVES, withWarning } from "#shared/domain/task/verdicts.js";
import type { Warning } from "#shared/domain/verdict.js";
import { createBundle } from "#shared/git/bundle.js";
import { rebase } from "#shared/git/commit.js";
import { isAncestor } from "#shared/git/history.js";
import { uploadLfs } from "#shared/git/lfs.js";
import { deleteBranchAt, pushBranch } from "#shared/git/push.js";
import { Refusal } from "#shared/git/refusal.js";
import type { Head } from "#shared/git/remote.js";
import { remoteBranches } from "#shared/git/remote-refs.js";
import { saveArtifact } from "#shared/store/artifacts.js";
import { forgetRefusal, keepRule, keptRules, rememberRefusal } from "#shared/store/remote-rules.js";
import { ensurePullRequest } from "../offers/pull-request.js";
import { clearRepoTrouble, raiseRepoTrouble } from "../repo-troubles.js";
import type { ClaimedTask } from "./claimed-task.js";
import { followHead } from "./follow-head.js";
import { fetchTip, offerOn } from "./offer-branch.js";
import { offerCommit } from "./offer-commit.js";
import { bringIn, onForge, onRemote } from "./remote-faults.js";

/** Records the commit, pushes it, opens its pull request, and records that. Dying between any two of them changes nothing. */
export async function publish(claimed: ClaimedTask): Promise<void> {
  const { context, held, repo, mirror } = claimed;
  const { base, id, revising } = held.task;
  if (!base) throw new Error(`Task ${id} has passed without a base`);
  if (await isOvertaken(claimed)) await claimed.apply({ type: "offer_unsent" });
  const stand = held.task.offer ? {} : await followHead(claimed, base);
  if (stand === "moved on") return;
  const offer = held.task.offer ?? (await recordOffer(claimed, base.commit, stand.warning));
  if (!offer) {
    await claimed.apply({ type: "report", reason: "The agent changed nothing.", summary: held.task.summary ?? "" });
    return;
  }
  const commit = await bringIn(claimed, base.commit, offer);
  const branch = branchOf(held.task);
  if (!revising) await makeWay(claimed, branch, commit);
  const pushed = await onRemote(claimed, "push", () => push(claimed, commit, branch));
  if (pushed instanceof Refusal) return refused(claimed, pushed);
  if (pushed === "taken" && revising) return followTip(claimed, revising, base);
  if (pushed === "taken") {
    throw new Problem(
      `The branch ${branch} exists with other commits, and Nightkeep never overwrites a branch.`,
      "Delete or rename it, then retry the task.",
    );
  }
  await Promise.all([forgetRefusal(context.bus, repo.name), clearRepoTrouble(context, repo.name, "refused")]);
  await claimed.record("push", `Pushed ${branch} at ${commit.slice(0, 12)}.`);
  const open = () =>
    onForge(claimed, (forge) => ensurePullRequest({ context, repo, mirror, forge }, claimed.redact(held.task)));
  const pull = revising ? undefined : await open();
  if (pull) await claimed.record("pull_request", `Opened ${pull.url}`);
  await claimed.apply({ type: "offered", url: pull?.url ?? null });
}

/** A push that has failed may wait for hours. One whose holder was lost may still arrive, so its commit must stand. */
async function isOvertaken(claimed: ClaimedTask): Promise<boolean> {
  const { task, signal } = claimed.held;
  if (!task.offer || task.setbacks === 0 || task.crashes > 0 || task.lost_fences || !task.base) return false;
  const branches = await onRemote(claimed, "reach", () => remoteBranches(claimed.mirror.remote, { signal }));
  const hasMoved = branches.get(task.base.branch) !== task.base.commit;
  const isUnsent = branches.get(branchOf(task)) === task.revising?.tip?.commit;
  return hasMoved && isUnsent && (task.base_moves ?? 0) < MAX_BASE_MOVES;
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
async function recordOffer(
  claimed: ClaimedTask,
  base: string,
  warning: Warning | undefined,
): Promise<Work | undefined> {
  const { context, held, mirror } = claimed;
  const { task } = held;
  const judged = await bringIn(claimed, base, task.work);
  const source = { remote: mirror.remote, trusted: base, signal: held.signal };
  const stored = await onRemote(claimed, "push", () => uploadLfs(mirror, source, judged));
  const made = await offerCommit(claimed, claimed.redact(withWarning(task, warning)), base, stored);
  if (!made) return undefined;
  const bundle = await saveArtifact(context.bus, task.id, "offer", await createBundle(mirror, base, made.commit));
  const offer = { ...task.work, commit: made.commit, bundle };
  await claimed.apply({ type: "offer_recorded", offer, warning, as: made.as });
  return offer;
}

/** A person may have built on the branch between an earlier holder's push and its death. That push still counts. */
async function push({ mirror, held: { task, signal } }: ClaimedTask, commit: string, branch: string) {
  const outcome = await pushBranch(mirror, commit, branch, { from: task.revising?.tip?.commit, signal }).catch(
    ifProblem((problem) => (problem instanceof Refusal ? problem : Promise.reject(problem))),
  );
  const tip = outcome === "taken" && (await remoteBranches(mirror.remote, { signal })).get(branch);
  if (!tip) return outcome;
  await mirror.ensure(tip, signal);
  return (await isAncestor(mirror, commit, tip)) ? "pushed" : "taken";
}

/** A rule that Nightkeep can keep by itself is kept from now on. Any other is for the owner. */
async function refused(claimed: ClaimedTask, { rule, message }: Refusal): Promise<void> {
  const { context, held, repo } = claimed;
  const { bus, clock } = context;
  await claimed.note(message);
  if ((rule === "conventional" || rule === "force") && !(await keptRules(bus, repo.name)).includes(rule)) {
    await keepRule(bus, repo.name, rule);
    await claimed.apply({ type: "offer_unsent" });
    return publish(claimed);
  }
  const reason = claimed.redact(message);
  // What stops one branch from moving, or one change, need not stop the next offer.
  if (rule && rule !== "content" && !held.task.revising) await rememberRefusal(bus, repo, reason, clock.now());
  const kept = held.task.revising
    ? "It is pushed again later."
    : `\`nightkeep retry ${held.task.id}\` pushes it again.`;
  const trouble = await raiseRepoTrouble(
    context,
    repo.name,
    "refused",
    `${reason} The verified change is kept. ${kept}`,
  );
  if (!held.task.revising) {
    await claimed.apply({ type: "offer_refused", reason, trouble });
    return;
  }
  // An offer cannot fail, so its revision waits. Its commit is made anew then, under the settings of that time.
  await claimed.apply({ type: "offer_unsent" });
  throw new Setback(reason);
}

/** A person pushed to the branch while it was revised. Their commits stay, and the revision is judged on top of them. */
async function followTip(claimed: ClaimedTask, revising: Revising, base: Head): Promise<void> {
  const { held, mirror } = claimed;
  const tip = await fetchTip(claimed);
  const { commit: start } = await offerOn(claimed, revising, tip, base);
  const [earlier, revised] = [
    await bringIn(claimed, base.commit, held.task.start ?? null),
    await bringIn(claimed, base.commit, held.task.work),
  ];
  const isMoved = tip.commit !== revising.tip?.commit && (held.task.base_moves ?? 0) < MAX_BASE_MOVES;
  const work = start && isMoved && (await rebase(mirror, revised, { base: earlier, head: start })).commit;
  if (!start || !work)
    throw new Problem(
      `A person is working on ${tip.branch}, and the revision does not fit with that.`,
      "Ask again to have it made anew.",
    );
  await claimed.apply({
    type: "tip_moved",
    tip,
    start: await claimed.saveWork(base.commit, start),
    work: await claimed.saveWork(base.commit, work),
  });
}
