import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Problem } from "#shared/base/problem.js";
import { resolvePath } from "#shared/config/fields.js";
import { isLocalPath } from "#shared/domain/repo-url.js";
import type { ProjectFiles } from "#shared/ecosystems/recipe.js";
import { listFilesAt, readFileAt } from "#shared/git/files.js";
import type { GitStore } from "#shared/git/local.js";
import { openMirror } from "#shared/git/mirror.js";
import { remoteBranches, remoteHead } from "#shared/git/remote-refs.js";
import { askGit, usualBranches } from "#shared/git/user-checkout.js";

export interface Project extends ProjectFiles {
  /** An absolute path, or a remote's url. */
  url: string;
  /** Set for a checkout, whose HEAD moves as its owner switches branches. */
  branch?: string;
  /** Where a checkout was cloned from. */
  origin?: string | undefined;
  hasCommits: boolean;
}

export async function withProject<T>(where: string, work: (project: Project) => Promise<T>): Promise<T> {
  if (isLocalPath(where)) return work(await localProject(resolvePath(".", where)));
  const folder = await mkdtemp(join(tmpdir(), "nightkeep-init-"));
  try {
    const mirror = await openMirror(folder, { name: "init", url: where });
    return await work({ url: where, ...(await filesAt(mirror, (await mirror.fetch())?.commit)) });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function localProject(path: string): Promise<Project> {
  if (!existsSync(path)) throw new Problem(`${path} does not exist.`, "Give the path or the url of a git repository.");
  const gitDir = await askGit(path, "rev-parse", "--absolute-git-dir");
  if (gitDir === undefined) {
    throw new Problem(`${path} is not a git repository that this user owns.`, "Give the path or the url of one.");
  }
  const checkout = await askGit(path, "rev-parse", "--show-toplevel");
  const remote = { name: path, url: checkout ?? gitDir };
  const branch = checkout && (await mainBranch(checkout, [...(await remoteBranches(remote)).keys()]));
  const head = await remoteHead({ ...remote, branch });
  const origin = checkout && (await askGit(checkout, "config", "remote.origin.url"));
  if (head || !checkout) return { url: remote.url, branch, origin, ...(await filesAt({ gitDir }, head?.commit)) };
  const listing = await askGit(checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  const read = (file: string) => readFile(join(checkout, file), "utf8").catch(() => "");
  return { url: checkout, branch, hasCommits: false, paths: listing?.split("\0").slice(0, -1) ?? [], read };
}

async function mainBranch(checkout: string, branches: string[]): Promise<string | undefined> {
  const usual = (await usualBranches(checkout)).find((name) => branches.includes(name));
  return usual ?? askGit(checkout, "symbolic-ref", "--short", "HEAD");
}

async function filesAt(store: GitStore, commit: string | undefined) {
  if (commit === undefined) return { hasCommits: false, paths: [], read: async () => "" };
  const read = async (path: string) => (await readFileAt(store, commit, path)) ?? "";
  return { hasCommits: true, paths: await listFilesAt(store, commit), read };
}
