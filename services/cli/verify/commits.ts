import { existsSync } from "node:fs";
import { join } from "node:path";
import { Problem, quoted } from "#shared/base/problem.js";
import { SUBMODULE_MODE } from "#shared/domain/change.js";
import { entriesAt } from "#shared/git/files.js";
import { treeOf } from "#shared/git/history.js";
import { collectIfDue, fetchCommit, fetchWithTags, type Mirror } from "#shared/git/mirror.js";
import { pin } from "#shared/git/retention.js";
import { askGit, commitNamed, commitWorkingTree, usualBranches } from "#shared/git/user-checkout.js";

/** A commit, and what a person would call it. */
export interface NamedCommit {
  name: string;
  commit: string;
}

export interface Candidate extends NamedCommit {
  /** The commit of the checkout that it is, or that it builds on. */
  tip: string;
}

/** The top of the checkout that holds this folder. A bare repo is its own top. */
export async function findCheckout(folder: string): Promise<string> {
  const isBare = await askGit(folder, "rev-parse", "--is-bare-repository");
  const root =
    isBare && (await askGit(folder, "rev-parse", isBare === "true" ? "--absolute-git-dir" : "--show-toplevel"));
  if (root) return root;
  throw new Problem(`${folder} is not in a git checkout that this user owns.`, "Run `nightkeep verify` inside one.");
}

async function requireCommit(root: string, ref: string): Promise<string> {
  const commit = await commitNamed(root, ref);
  if (commit?.length === 40) return commit;
  if (commit) throw new Problem("This repo uses SHA-256 object names.", "Nightkeep supports SHA-1 repos only.");
  if (ref === "HEAD") throw new Problem("This branch has no commits yet.", "Commit a base to compare with.");
  throw new Problem(`${quoted(ref)} is not a commit of this checkout.`, "Check the name, or fetch it first.");
}

/** Brings `ref` into the mirror, or else the working tree. */
export async function takeCandidate(mirror: Mirror, ref: string | undefined, signal: AbortSignal): Promise<Candidate> {
  const root = mirror.remote.url;
  const tip = await requireCommit(root, ref ?? "HEAD");
  await collectIfDue(mirror, signal);
  // The ref tells the next fetch what is here already.
  await fetchWithTags(mirror, mirror.remote, tip, { signal, deepens: false });
  await pin(mirror, tip);
  if (ref !== undefined) return { name: ref, commit: tip, tip };
  if ((await askGit(root, "rev-parse", "--is-bare-repository")) === "true")
    throw new Problem("A bare repo has no working tree.", "Name a branch or a commit: `nightkeep verify REF`.");
  return { name: "the working tree", commit: await commitWorkingTree(root, mirror, tip), tip };
}

/** Takes from the checkout the submodules that it has, so that they need no network and may be unpushed. */
export async function takeSubmodules(mirror: Mirror, folder: string, commit: string): Promise<void> {
  for (const { mode, path, id } of await entriesAt(mirror, commit)) {
    const url = join(folder, path);
    if (mode !== SUBMODULE_MODE || !existsSync(join(url, ".git")) || !(await commitNamed(url, id))) continue;
    await fetchCommit(mirror, { name: path, url }, id);
    await takeSubmodules(mirror, url, id);
  }
}

/** Where the candidate left `ref`, or else the default branch, which `branch` may name. */
export async function findBase(
  mirror: Mirror,
  candidate: Candidate,
  { ref, branch }: { ref?: string; branch?: string },
): Promise<NamedCommit> {
  const root = mirror.remote.url;
  const tips = ref ? [{ name: ref, commit: await requireCommit(root, ref) }] : await defaultBranch(root, branch);
  const bases: (NamedCommit & { distance: number })[] = [];
  for (const { name, commit: tip } of tips) {
    const commit = await askGit(root, "merge-base", tip, candidate.tip);
    if (!commit) continue;
    bases.push({
      name,
      commit,
      distance: Number(await askGit(root, "rev-list", "--count", `${commit}..${candidate.tip}`)),
    });
  }
  // The local branch may be behind the remote's, or ahead. On the default branch itself, unpushed commits are the change.
  const [nearest, ...others] = bases.sort((a, b) => a.distance - b.distance);
  if (!nearest) {
    const isShallow = (await askGit(root, "rev-parse", "--is-shallow-repository")) === "true";
    throw new Problem(
      `${tips[0]?.name} has no commit in common with ${candidate.name}${isShallow ? " in this shallow clone" : ""}.`,
      isShallow ? "Run `git fetch --unshallow`; in GitHub Actions, set `fetch-depth: 0`." : "Name another with --base.",
    );
  }
  const isSame = (await treeOf(mirror, nearest.commit)) === (await treeOf(mirror, candidate.commit));
  const { name, commit } = (isSame && others.at(-1)) || nearest;
  return { name, commit: await pin(mirror, commit) };
}

/** The default branch here and on the remotes that have it. */
async function defaultBranch(root: string, configured: string | undefined): Promise<NamedCommit[]> {
  const remotes = (await askGit(root, "remote"))?.split("\n").filter(Boolean) ?? [];
  const shared = remotes.length === 1 ? remotes : remotes.filter((name) => name === "origin" || name === "upstream");
  for (const branch of configured ? [configured] : await usualBranches(root, shared[0])) {
    const found: NamedCommit[] = [];
    for (const ref of [`heads/${branch}`, ...shared.map((remote) => `remotes/${remote}/${branch}`)]) {
      const commit = await commitNamed(root, `refs/${ref}`);
      if (commit) found.push({ name: ref.replace(/^\w+\//, ""), commit });
    }
    if (found.length > 0) return found;
  }
  throw new Problem(
    `This checkout has no ${configured ? `branch ${quoted(configured)}` : "default branch, such as main or master"}.`,
    "Fetch it (in GitHub Actions, set `fetch-depth: 0`), or name the base with --base.",
  );
}

/** The branch that the change would be merged into, which is the one that its checks should find themselves on. */
export async function branchOfBase(root: string, { name }: NamedCommit): Promise<string> {
  const ref = (await askGit(root, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name)) ?? "";
  const branch = /^refs\/(?:heads|remotes\/[^/]+)\/(.+)/.exec(ref)?.[1];
  return branch ?? ((await askGit(root, "branch", "--show-current")) || "main");
}
