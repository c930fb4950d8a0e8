// What a remote's branches and tags are. Every poll asks, so the answer "as before" must be cheap.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { markOfChanges } from "#shared/base/change-mark.js";
import { hashOf } from "#shared/base/hash.js";
import { Problem } from "#shared/base/problem.js";
import { isOwnBranch } from "#shared/domain/branch-name.js";
import { type Head, localPathOf, type Remote, type RemoteOptions, remoteProblem, tryRemote } from "./remote.js";

interface Refs {
  branches: Map<string, string>;
  /** A digest. */
  tags: string;
  headBranch: string | undefined;
  /** It has many other refs, as a forge keeps for every pull request that there has ever been. */
  isCrowded: boolean;
}

const MANY_OTHER_REFS = 200;
const REMEMBERED_MS = 3_600_000;
/** A remote leaves out its other refs only for these flags, not for patterns. It then leaves out HEAD too. */
const BRANCHES_AND_TAGS = ["--heads", "--tags"];

async function listRefs(remote: Remote, flags: string[], options?: RemoteOptions): Promise<Refs> {
  const result = await tryRemote(remote, ["ls-remote", ...flags], [], options);
  if (result.exitCode !== 0) throw remoteProblem(remote, "reach", result);
  const text = result.stdout.toString();
  const branches = new Map<string, string>();
  for (const [, commit = "", branch = ""] of text.matchAll(/^([0-9a-f]+)\trefs\/heads\/(.+)$/gm)) {
    if (commit.length !== 40)
      throw new Problem(`Repo "${remote.name}" uses SHA-256 object names.`, "Nightkeep supports SHA-1 repos only.");
    branches.set(branch, commit);
  }
  return {
    branches,
    tags: hashOf(text.match(/^[0-9a-f]+\trefs\/tags\/.+$/gm), 16),
    headBranch: /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(text)?.[1],
    isCrowded: (text.match(/\trefs\/(?!heads\/|tags\/)/g)?.length ?? 0) > MANY_OTHER_REFS,
  };
}

/** For a repo on this machine, a text that differs once any of its refs has moved. */
function markOfRefs(url: string): string | undefined {
  const path = localPathOf(url);
  const gitDir = path && [join(path, ".git"), path].find((folder) => existsSync(folder));
  if (!gitDir || !existsSync(join(gitDir, "refs/heads"))) return undefined;
  const places = ["HEAD", "packed-refs", "refs/heads", "refs/tags", "reftable"].map((name) => join(gitDir, name));
  const mark = markOfChanges(places.filter((place) => existsSync(place)));
  return mark && mark.settlesAtMs < Date.now() ? mark.text : undefined;
}

const lastListings = new Map<string, { refs: Refs; mark: string | undefined; untilMs: number }>();

async function currentRefs(remote: Remote, options?: RemoteOptions): Promise<Refs> {
  const key = `${remote.branch} ${remote.url}`;
  const [last, mark] = [lastListings.get(key), markOfRefs(remote.url)];
  if (last && performance.now() < last.untilMs) {
    if (mark !== undefined && mark === last.mark) return last.refs;
    if (last.refs.isCrowded && mark === undefined) {
      const { branches, tags } = await listRefs(remote, BRANCHES_AND_TAGS, options);
      if (tags === last.refs.tags && isDeepStrictEqual(branches, last.refs.branches)) return last.refs;
    }
  }
  const refs = await listRefs(remote, remote.branch === undefined ? ["--symref"] : BRANCHES_AND_TAGS, options);
  lastListings.set(key, { refs, mark, untilMs: performance.now() + REMEMBERED_MS });
  return refs;
}

/** The commit of each branch on the remote, by branch name. */
export async function remoteBranches(remote: Remote, options?: RemoteOptions): Promise<Map<string, string>> {
  return (await listRefs(remote, ["--heads"], options)).branches;
}

/** The watched branch and its commit, or null while the repo has no commits. Needs no mirror. */
export async function remoteHead(remote: Remote, options?: RemoteOptions): Promise<Head | null> {
  return (await lookAtRemote(remote, options))?.head ?? null;
}

/** As `remoteHead`, with a digest of the tags. */
export async function lookAtRemote(remote: Remote, options?: RemoteOptions) {
  const { branches, tags, headBranch } = await currentRefs(remote, options);
  if (branches.size === 0) return null;
  const owners = [...branches.keys()].filter((name) => !isOwnBranch(name, remote.offers?.branchPrefix));
  // HEAD may be detached, name a branch that was never pushed, or be on an offer that the owner is reviewing.
  const usual = [headBranch, "main", "master", ...(owners.length === 1 ? owners : [])];
  const branch = remote.branch ?? usual.find((name) => name !== undefined && owners.includes(name));
  const commit = branch === undefined ? undefined : branches.get(branch);
  if (branch !== undefined && commit !== undefined) return { head: { branch, commit }, tags };
  throw new Problem(
    `Repo "${remote.name}" has no ${branch === undefined ? "default branch" : `branch "${branch}"`}.`,
    `Set its \`branch\` in the config to one of: ${owners.slice(0, 10).join(", ")}.`,
  );
}
