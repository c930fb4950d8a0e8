import { Problem } from "#shared/base/problem.js";
import type { ProgramResult } from "#shared/base/program.js";
import { USUAL_BRANCH_PREFIX } from "#shared/domain/branch-name.js";
import { objectId, tryGit } from "./local.js";
import type { Mirror } from "./mirror.js";
import { pushProblem } from "./refusal.js";
import { isLocalCheckout, remoteProblem, tryRemote } from "./remote.js";
import { remoteBranches } from "./remote-refs.js";

const PUSH = ["push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];

/** A checkout's hooks were written for its owner's own commands. A bare repo's are its policy, and do run. */
const QUIET_RECEIVER =
  "--receive-pack=git -c core.hooksPath=/dev/null -c receive.autogc=false -c receive.denyCurrentBranch=refuse -c receive.denyDeleteCurrent=refuse receive-pack";

/** Sets `branch` to `to` only if the remote has it at `from`; "" stands for no branch. The remote compares and sets. */
async function move(mirror: Mirror, branch: string, from: string, to: string, signal?: AbortSignal) {
  const ref = `refs/heads/${branch}`;
  // An offer keeps its branch when the prefix in the config changes, so any that ends in a task's id will do.
  const isOwn = branch.startsWith(USUAL_BRANCH_PREFIX) || /[/_.-][0-9a-f]{12}$/.test(branch);
  if (!isOwn || (await tryGit(mirror, ["check-ref-format", ref])).exitCode !== 0)
    throw new Error(`Refusing to write branch ${JSON.stringify(branch)}: it is not the name of an offer`);
  const receiver = isLocalCheckout(mirror.remote.url) ? [QUIET_RECEIVER] : [];
  return tryRemote(mirror.remote, [...PUSH, ...receiver, `--force-with-lease=${ref}:${from}`], [`${to}:${ref}`], {
    gitDir: mirror.gitDir,
    timeoutMs: 10 * 60_000,
    signal,
  });
}

/**
 * Moves a branch only while it is at `from`, and without that only creates one. Finding it at `commit` already is
 * success, so it is safe to repeat. One that a person has moved is "taken".
 */
export async function pushBranch(
  mirror: Mirror,
  commit: string,
  branch: string,
  { from, signal }: { from?: string | undefined; signal?: AbortSignal } = {},
): Promise<"pushed" | "taken"> {
  const result = await move(mirror, branch, from ? objectId(from) : "", objectId(commit), signal);
  if (result.exitCode === 0) return "pushed";
  const found = (await remoteBranches(mirror.remote, { signal })).get(branch);
  if (found === from && isCheckedOut(result))
    throw new Problem(
      `${branch} is checked out in ${mirror.remote.url}, so git does not move it.`,
      "Switch to another branch there.",
    );
  if (found === from) throw pushProblem(mirror.remote, result);
  return found === commit ? "pushed" : "taken";
}

const isCheckedOut = ({ stdout }: ProgramResult) => /current branch|checked out/.test(stdout.toString());

/** A dry run is refused where the credentials are, but sends nothing, so it cannot see the remote's hooks and rules. */
export async function tryOutPush({ remote, gitDir }: Mirror, commit: string, branch: string, signal?: AbortSignal) {
  const result = await tryRemote(remote, [...PUSH, "--dry-run"], [`+${commit}:refs/heads/${branch}`], {
    gitDir,
    signal,
  });
  if (result.exitCode !== 0) throw remoteProblem(remote, "push to", result);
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
  if (found !== commit || isCheckedOut(result)) return "touched";
  throw remoteProblem(mirror.remote, "delete a branch of", result);
}
