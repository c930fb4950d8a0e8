import { branchOf, causeOfEnd, type Task } from "#shared/domain/task/task.js";
import type { Forge, PullRequest } from "#shared/forge/forge.js";
import { fenced } from "./inert-text.js";
import { offerTitle, pullRequestBody } from "./offer-text.js";

/** The one pull request of a pushed offer, opened unless it is there. The task's texts must be redacted. */
export async function ensurePullRequest(forge: Forge, task: Task): Promise<PullRequest> {
  if (!task.base || !task.offer) throw new Error(`Task ${task.id} has no offer`);
  const branch = branchOf(task);
  const base = task.base.branch;
  // One that was closed on another commit belongs to an earlier try of the task.
  const isOurs = ({ state, commit }: PullRequest) => state === "open" || commit === task.offer?.commit;
  const found = (await forge.pullsOf(branch, base)).find(isOurs);
  return found ?? forge.openPull({ branch, base, title: offerTitle(task), body: pullRequestBody(task) });
}

/** Gives the one that it closed. It goes by the branch, since a holder may have died before it recorded the url. */
export async function closePullRequest(forge: Forge, task: Task): Promise<PullRequest | undefined> {
  const pulls = task.base ? await forge.pullsOf(branchOf(task), task.base.branch) : [];
  const pull = pulls.find(({ state }) => state === "open");
  if (pull) await forge.closePull(pull, `Nightkeep has withdrawn this offer.\n\n${fenced(causeOfEnd(task))}`);
  return pull;
}
