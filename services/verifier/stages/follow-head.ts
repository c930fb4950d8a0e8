import { clip } from "#shared/base/text.js";
import type { Work } from "#shared/domain/task/task.js";
import { MAX_BASE_MOVES } from "#shared/domain/task/verdicts.js";
import type { Warning } from "#shared/domain/verdict.js";
import { rebase } from "#shared/git/commit.js";
import { changedPaths, patchBetween } from "#shared/git/diff.js";
import { isAncestor } from "#shared/git/history.js";
import { hasCommit } from "#shared/git/mirror.js";
import type { Head } from "#shared/git/remote.js";
import { remoteBranches } from "#shared/git/remote-refs.js";
import { type ClaimedTask, placeOf } from "./claimed-task.js";
import { bringIn, fetchHead, onRemote } from "./remote-faults.js";

const MAX_DIFF_CHARS = 8000;
const MAX_NAMED = 10;

/** What gets merged is the change on the branch's head. If that has moved, the task goes back to be judged there. */
export async function followHead(claimed: ClaimedTask, base: Head): Promise<"moved on" | { warning?: Warning }> {
  const { held, mirror } = claimed;
  const head = await fetchHead(claimed);
  if (!head || (head.branch === base.branch && head.commit === base.commit)) return {};
  // Where the owner has only turned to another branch, the offer stays with its own. One that is gone was renamed.
  if (head.branch !== base.branch) {
    const branches = await onRemote(claimed, "reach", () => remoteBranches(mirror.remote, { signal: held.signal }));
    if (branches.has(base.branch)) return {};
  }

  // An offer on such a base would push the commits that the owner has just removed.
  if (!(await hasCommit(mirror, base.commit)) || !(await isAncestor(mirror, base.commit, head.commit))) {
    const reason = `${base.branch} was force-pushed and no longer holds ${base.commit.slice(0, 8)}.`;
    await claimed.note(reason);
    await claimed.apply({ type: "base_dropped", reason });
    return "moved on";
  }

  const candidate = await bringIn(claimed, base.commit, held.task.work);
  const { commit, conflicts } = await rebase(mirror, candidate, { base: base.commit, head: head.commit });
  if (commit && (await changedPaths(mirror, head.commit, commit)).length === 0) {
    await claimed.cancel(`Its change is already on ${placeOf(head)}.`);
    return "moved on";
  }
  const conflict = conflicts ? `, and the change conflicts with it in ${conflicts.slice(0, MAX_NAMED).join(", ")}` : "";
  const reason = `${head.branch} has moved to ${head.commit.slice(0, 8)}${conflict}.`;
  if ((held.task.base_moves ?? 0) >= MAX_BASE_MOVES) {
    const detail = `It was verified on ${placeOf(base)}, after following the branch ${MAX_BASE_MOVES} times. Since then ${reason}`;
    return { warning: { label: "behind", detail } };
  }
  await claimed.note(reason);
  const text = commit ? "" : clip(await patchBetween(mirror, base.commit, candidate), MAX_DIFF_CHARS);
  await claimed.apply({
    type: "base_moved",
    base: head,
    reason,
    ...(commit
      ? { work: await claimed.saveWork(head.commit, commit), start: await startOn(claimed, base, head, commit) }
      : { evidence: [{ label: "a change that passed on an earlier head, and no longer applies", text }] }),
  });
  return "moved on";
}

/** What the task's attempts start from, on the new head. Failing that, they start from its `work`. */
async function startOn(claimed: ClaimedTask, base: Head, head: Head, work: string): Promise<Work | undefined> {
  const { start } = claimed.held.task;
  if (!start) return undefined;
  const { commit = work } = await rebase(claimed.mirror, await bringIn(claimed, base.commit, start), {
    base: base.commit,
    head: head.commit,
  });
  return claimed.saveWork(head.commit, commit);
}
