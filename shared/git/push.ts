import { objectId, tryGit } from "./local.js";
import type { Mirror } from "./mirror.js";
import { isLocalCheckout, OWN_BRANCH_PREFIX, remoteBranches, remoteProblem, tryRemote } from "./remote.js";

const PUSH = ["push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];

/** A checkout's hooks were written for its owner's own commands. A bare repo's are its policy, and do run. */
const QUIET_RECEIVER =
  "--receive-pack=git -c core.hooksPath=/dev/null -c receive.autogc=false -c receive.denyCurrentBranch=refuse -c receive.denyDeleteCurrent=refuse receive-pack";

/** Sets `branch` to `to` only if the remote has it at `from`; "" stands for no branch. The remote compares and sets. */
async function move(mirror: Mirror, branch: string, from: string, to: string, signal?: AbortSignal) {
  const ref = `refs/heads/${branch}`;
  if (!branch.startsWith(OWN_BRANCH_PREFIX) || (await tryGit(mirror, ["check-ref-format", ref])).exitCode !== 0)
    throw new Error(`Refusing to write branch ${JSON.stringify(branch)}: it is not a name under ${OWN_BRANCH_PREFIX}`);
  const receiver = isLocalCheckout(mirror.remote.url) ? [QUIET_RECEIVER] : [];
  return tryRemote(mirror.remote, [...PUSH, ...receiver, `--force-with-lease=${ref}:${from}`], [`${to}:${ref}`], {
    gitDir: mirror.gitDir,
    timeoutMs: 10 * 60_000,
    signal,
  });
}

/** Creates a branch and never moves one. Finding it at `commit` already is success, so it is safe to repeat. */
export async function pushNew(
  mirror: Mirror,
  commit: string,
  branch: string,
  signal?: AbortSignal,
): Promise<"pushed" | "taken"> {
  const result = await move(mirror, branch, "", objectId(commit), signal);
  if (result.exitCode === 0) return "pushed";
  const found = (await remoteBranches(mirror.remote, { signal })).get(branch);
  if (found === undefined) throw remoteProblem(mirror.remote, "push to", result);
  return found === commit ? "pushed" : "taken";
}

/** Deletes a branch only while it is at `commit`. One that a person has moved or checked out is "touched". */
export async function deleteBranchAt(
  mirror: Mirror,
  branch: string,
  commit: string,
  signal?: AbortSignal,
): Promise<"deleted" | "gone" | "touched"> {
  const result = await move(mirror, branch, objectId(commit), "", signal);
  if (result.exitCode === 0) return "deleted";
  const found = (await remoteBranches(mirror.remote, { signal })).get(branch);
  if (found === undefined) return "gone";
  if (found !== commit || /current branch|checked out/.test(result.stdout.toString())) return "touched";
  throw remoteProblem(mirror.remote, "delete a branch of", result);
}
