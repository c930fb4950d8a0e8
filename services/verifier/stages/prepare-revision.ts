import { Problem } from "#shared/base/problem.js";
import type { Bump, Revising } from "#shared/domain/task/task.js";
import { overlay } from "#shared/git/commit.js";
import type { Head } from "#shared/git/remote.js";
import { readBump } from "../bots/read-bump.js";
import { type ClaimedTask, placeOf } from "./claimed-task.js";
import { fetchTip, offerOn } from "./offer-branch.js";

/** A revision starts from its branch as it is now, on the head as it is now, since that is what gets merged. */
export async function prepareRevision(claimed: ClaimedTask, revising: Revising, head: Head): Promise<void> {
  const tip = await fetchTip(claimed);
  const rebased = await offerOn(claimed, revising, tip, head);
  const { commit, conflicts, bump } = rebased.conflicts
    ? await withLatestBump(claimed, rebased, head)
    : { ...rebased, conflicts: [], bump: undefined };
  const start = await claimed.saveWork(head.commit, commit);
  if (start.commit === head.commit) throw new Problem(`Its change is already on ${placeOf(head)}.`);
  await claimed.note(
    `It is revised on ${placeOf(head)}${conflicts.length > 0 ? `, with conflicts in ${conflicts.join(", ")}` : ""}.`,
  );
  await claimed.apply({ type: "revision_prepared", base: head, tip, start, conflicts, bump });
}

/** No agent can write a lock file without the network. The bot can, and does as it rebases its own branch. */
async function withLatestBump(
  claimed: ClaimedTask,
  { marked, conflicts }: { marked: string; conflicts: string[] },
  head: Head,
) {
  const { mirror, held } = claimed;
  const earlier = held.task.bump;
  if (!earlier?.paths.some((path) => conflicts.includes(path))) return { commit: marked, conflicts, bump: undefined };
  const read = await readBump(mirror, claimed.repo, await fetchTip(claimed, earlier.tip.branch), head);
  if (typeof read === "string") throw new Problem(`Its bump conflicts with ${placeOf(head)}. ${read}`);
  const bump: Bump = {
    ...earlier,
    tip: read.tip,
    paths: read.paths,
    base: head,
    work: await claimed.saveWork(head.commit, read.whole),
  };
  const commit = await overlay(mirror, marked, read.whole, [...earlier.paths, ...bump.paths]);
  return { commit, conflicts: conflicts.filter((path) => !earlier.paths.includes(path)), bump };
}
