// What is known to stop an offer, found before a model is paid for it. `doctor` and the verifier both look.
import { ifProblem, Problem } from "#shared/base/problem.js";
import type { RepoConfig } from "#shared/config/config.js";
import { branchInTheWay } from "#shared/domain/branch-name.js";
import { openForge } from "#shared/forge/forges.js";
import type { Mirror } from "#shared/git/mirror.js";
import { type Committing, commitAs, committingFor } from "#shared/git/owners-commit.js";
import { tryOutPush } from "#shared/git/push.js";
import { remedyFor } from "#shared/git/refusal.js";
import { remoteBranches } from "#shared/git/remote-refs.js";

/**
 * How the repo's offers are committed. Signing that only the owner's git config asks for may need a passphrase or a
 * touch. Then commits go unsigned, as they always did, and `unsigned` says why.
 */
export async function workingCommitting(
  mirror: Mirror,
  { offers }: RepoConfig,
  head: string,
): Promise<Committing & { unsigned?: string }> {
  const how = await committingFor(mirror, offers);
  if (!how.signing) return how;
  const trial = { treeOf: head, parents: [head], message: "Try signing", at: Date.now() };
  const problem = await commitAs(mirror, how, trial).then(
    () => undefined,
    ifProblem((found) => found),
  );
  if (!problem) return how;
  if (offers.sign || offers.signingKey) throw problem;
  return { ...(await committingFor(mirror, { ...offers, sign: false })), unsigned: problem.message };
}

/** Throws a Problem that names the obstacle and its remedy. */
export async function requirePushable(
  mirror: Mirror,
  repo: RepoConfig,
  head: string,
  branch: string,
  signal: AbortSignal,
) {
  const [branches, how] = await Promise.all([remoteBranches(repo, { signal }), workingCommitting(mirror, repo, head)]);
  const obstacle = branchInTheWay(branch, branches.keys());
  if (obstacle) {
    throw new Problem(
      `Repo "${repo.name}" has a branch named ${obstacle}, so git cannot make ${branch} beside it.`,
      "Set another `branch_prefix` under the repo's `offers`, or rename that branch.",
    );
  }
  await tryOutPush(mirror, head, branch, signal);
  // A forge that is away does not stop a push.
  const rules = repo.forge
    ? await (await openForge(repo.forge, signal)).pushRules(branch).catch(ifProblem(() => []))
    : [];
  if (!how.signing && rules.some((rule) => rule === "signatures"))
    throw new Problem(
      `The rules of "${repo.name}" take only signed commits on ${branch}.`,
      how.unsigned ?? remedyFor("signature"),
    );
  return { ...how, mayNotCreate: rules.some((rule) => rule === "no_new_branch") };
}
