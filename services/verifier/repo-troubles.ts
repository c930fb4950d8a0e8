import { saysDiskIsFull } from "#shared/base/disk.js";
import { createRedactor } from "#shared/config/redact.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { clearTrouble, hasTrouble, raiseTrouble } from "#shared/store/notices.js";
import { askForChecks } from "#shared/store/repos.js";

const TITLES = {
  reach: (repo: string) => `${repo} cannot be reached`,
  checks: (repo: string) => `The checks of ${repo} cannot run`,
  verify: (repo: string) => `Changes to ${repo} wait to be verified`,
  ready: (repo: string) => `Work on ${repo} waits until it can be pushed`,
  push: (repo: string) => `Nightkeep cannot push to ${repo}`,
  pulls: (repo: string) => `Nightkeep cannot write pull requests for ${repo}`,
  refused: (repo: string) => `The remote of ${repo} refuses an offer`,
  extras: (repo: string) => `Pull requests for ${repo} lack labels or reviewers`,
  sign: (repo: string) => `Commits for ${repo} are not signed`,
  comments: (repo: string) => `Nightkeep cannot follow the comments on ${repo}`,
};
type RepoFault = keyof typeof TITLES;

/** Gives the trouble's key. signal-source raises `reach` and `checks` too, and clears them at the next good report. */
export async function raiseRepoTrouble(
  { bus, clock, config }: ActorContext,
  repo: string,
  fault: RepoFault,
  cause: string,
) {
  const text = { title: TITLES[fault](repo), body: createRedactor(config).text(cause), repo };
  const key = `repo-${fault}:${repo}`;
  // The disk has a trouble of its own, for all repos.
  if (saysDiskIsFull(cause)) return key;
  const isNew = await raiseTrouble(bus, key, text, clock.now());
  if (isNew && (fault === "reach" || fault === "checks")) await askForChecks(bus, repo);
  return key;
}

export function clearRepoTrouble(
  { bus }: ActorContext,
  repo: string,
  fault: Exclude<RepoFault, "reach" | "checks">,
): Promise<void> {
  return clearTrouble(bus, `repo-${fault}:${repo}`);
}

/** Whether the owner has been told of a fault of the repo's token already. */
export async function isForgeTroubled({ bus }: ActorContext, repo: string): Promise<boolean> {
  return (await hasTrouble(bus, `repo-forge:${repo}`)) || hasTrouble(bus, `repo-pulls:${repo}`);
}
