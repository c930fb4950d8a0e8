import { branchOf } from "../../../shared/domain/task/task.js";
import { openForge, type PullRequest } from "../../../shared/forge/forge.js";
import type { Case } from "../stages/case.js";
import { fenced } from "./inert-text.js";
import { offerTitle, pullRequestBody } from "./offer-text.js";

/** Gives the url of the offer's one pull request, or null where the repo has no forge. */
export async function ensurePullRequest(taken: Case, base: string, commit: string): Promise<string | null> {
  const { held, checker } = taken;
  if (!checker.repo.forge) return null;
  const forge = await openForge(checker.repo.forge, held.signal);
  const branch = branchOf(held.task);
  // One that was closed on another commit belongs to an earlier try of the task.
  const isOurs = (pull: PullRequest) => pull.state === "open" || pull.commit === commit;
  const task = taken.redact(held.task);
  const pull =
    (await forge.pullsOf(branch, base)).find(isOurs) ??
    (await forge.openPull({ branch, base, title: offerTitle(task), body: pullRequestBody(task) }));
  await taken.record("pull_request", `Opened ${pull.url}`);
  return pull.url;
}

/** Looks it up by branch, since its holder may have died before it recorded the url. */
export async function closePullRequest(taken: Case): Promise<void> {
  const { held, checker } = taken;
  const { base, reason, history } = held.task;
  if (!checker.repo.forge || !base) return;
  const forge = await openForge(checker.repo.forge, held.signal);
  const pull = (await forge.pullsOf(branchOf(held.task), base.branch)).find(({ state }) => state === "open");
  if (!pull) return;
  const cause = history.findLast(({ kind }) => kind === "cancelled")?.detail ?? reason;
  await forge.closePull(pull, `Nightkeep has withdrawn this offer.\n\n${fenced(taken.redact(cause))}`);
  await taken.record("close_pull_request", `Closed ${pull.url}`);
}
