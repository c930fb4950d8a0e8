import { ifProblem, type Problem } from "#shared/base/problem.js";
import type { RepoConfig } from "#shared/config/config.js";
import { branchOf, causeOfEnd, type Task } from "#shared/domain/task/task.js";
import { marked } from "#shared/forge/comments.js";
import { type Forge, isForgeProblem, type PullRequest } from "#shared/forge/forge.js";
import { fenced, inertLine } from "#shared/forge/inert-text.js";
import { hasCommit, type Mirror } from "#shared/git/mirror.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { clearRepoTrouble, raiseRepoTrouble } from "../repo-troubles.js";
import { pullRequestBody } from "./offer-text.js";
import { templateAt } from "./template.js";

interface Place {
  context: ActorContext;
  repo: RepoConfig;
  mirror: Mirror;
  forge: Forge;
}

/** The one pull request of a pushed offer, opened unless it is there. The task's texts must be redacted. */
export async function ensurePullRequest(place: Place, task: Task): Promise<PullRequest> {
  const { repo, mirror, forge } = place;
  if (!task.base || !task.offer) throw new Error(`Task ${task.id} has no offer`);
  const branch = branchOf(task);
  const { branch: base, commit } = task.base;
  // One that was closed on another commit belongs to an earlier try of the task.
  const isOurs = (pull: PullRequest) => pull.state === "open" || pull.commit === task.offer?.commit;
  const found = (await forge.pullsOf(branch, base)).find(isOurs);
  const template = !found && (await hasCommit(mirror, commit)) ? await templateAt(mirror, commit) : undefined;
  const title = task.offered_as?.title ?? inertLine(task.goal, 72);
  const pull =
    found ??
    (await forge.openPull({
      branch,
      base,
      title,
      body: pullRequestBody(task, template),
      isDraft: repo.offers.isDraft,
    }));
  if (pull.state === "open") await addLabelsAndReviewers(place, pull);
  return pull;
}

/** A name that the forge refuses is for the owner to mend, and holds nothing back. */
async function addLabelsAndReviewers({ context, repo, forge }: Place, pull: PullRequest): Promise<void> {
  const { labels, reviewers } = repo.offers;
  const faults: Problem[] = [];
  const noted = ifProblem((problem) =>
    isForgeProblem(problem, "outage") ? Promise.reject(problem) : faults.push(problem),
  );
  if (labels.length > 0) await forge.addLabels(pull, labels).catch(noted);
  // One by one, since a forge refuses the whole list for one name, such as the token's own user.
  for (const reviewer of reviewers) await forge.askForReview(pull, [reviewer]).catch(noted);
  if (faults[0])
    await raiseRepoTrouble(
      context,
      repo.name,
      "extras",
      `Check \`labels\` and \`reviewers\` under the repo's \`offers\`. ${faults[0].message}`,
    );
  else await clearRepoTrouble(context, repo.name, "extras");
}

/** Gives the one that it closed. It goes by the branch, since a holder may have died before it recorded the url. */
export async function closePullRequest(forge: Forge, task: Task): Promise<PullRequest | undefined> {
  const pulls = task.url
    ? [await forge.pullAt(task.url)]
    : task.base
      ? await forge.pullsOf(branchOf(task), task.base.branch)
      : [];
  const pull = pulls.find((each) => each?.state === "open");
  if (pull) await forge.closePull(pull, marked(`Nightkeep has withdrawn this offer.\n\n${fenced(causeOfEnd(task))}`));
  return pull;
}
