// A checkout that its owner works in. Nothing here writes to it, or runs a hook or a filter of its config.

import { homedir } from "node:os";
import { join } from "node:path";
import { hashOfFile } from "#shared/base/hash.js";
import { Problem } from "#shared/base/problem.js";
import { type ProgramOptions, tryProgram } from "#shared/base/program.js";
import { filtersAt } from "./attributes.js";
import { commitTree } from "./commit.js";
import { readFileAt } from "./files.js";
import { treeOf } from "./history.js";
import { LFS_FILTER, MAX_POINTER_BYTES, objectNamedBy } from "./lfs.js";
import { fromLatin1, type GitStore, gitLine, recordBytes, records, withIndexOf } from "./local.js";

const QUIET = ["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];

/** With the user's own config, which says what is ignored and how lines end. */
function tryGitAt(folder: string, args: string[], { env, ...options }: ProgramOptions = {}) {
  const settings = Object.entries(process.env).filter(([name]) => /^(XDG_CONFIG_HOME|GIT_CONFIG_\w+)$/.test(name));
  const own = { HOME: homedir(), ...Object.fromEntries(settings), ...env };
  return tryProgram("git", [...QUIET, ...args], { ...options, cwd: folder, env: own });
}

/** Asks git about a folder of the user's. Undefined if git has no answer. */
export async function askGit(folder: string, ...args: string[]): Promise<string | undefined> {
  const { exitCode, stdout } = await tryGitAt(folder, args, { timeoutMs: 60_000 });
  return exitCode === 0 ? stdout.toString().replace(/\n$/, "") : undefined;
}

export function commitNamed(folder: string, ref: string): Promise<string | undefined> {
  return askGit(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`);
}

/** The names that the default branch may have, the likeliest first. */
export async function usualBranches(folder: string, remote = "origin"): Promise<string[]> {
  const named = await askGit(folder, "symbolic-ref", `refs/remotes/${remote}/HEAD`);
  const own = await askGit(folder, "config", "init.defaultBranch");
  return [named?.slice(`refs/remotes/${remote}/`.length) ?? [], "main", "master", "trunk", own ?? []].flat();
}

/** Without its filter, git takes an LFS file that was only touched for a changed one. Paths are in latin1. */
async function unchangedLfsFiles(root: string, store: GitStore, head: string, paths: string[]): Promise<Set<string>> {
  const unchanged = new Set<string>();
  for (const [path, filter] of await filtersAt(store, head, paths)) {
    if (filter !== LFS_FILTER) continue;
    const id = objectNamedBy((await readFileAt(store, head, fromLatin1(path), MAX_POINTER_BYTES)) ?? "");
    if (id && id === (await hashOfFile(join(root, fromLatin1(path))))) unchanged.add(path);
  }
  return unchanged;
}

/** The commit that `git add --all && git commit` would make. It is written into `store`, which holds `head`. */
export async function commitWorkingTree(root: string, store: GitStore, head: string): Promise<string> {
  const filters = (await askGit(root, "config", "-z", "--name-only", "--get-regexp", "^filter\\.")) ?? "";
  // Unlike `-c`, this copes with a name that holds an equals sign.
  const unfiltered = filters.split("\0").flatMap((key) => (key ? `--config-env=${key}=NOTHING` : []));
  async function run(args: string[], options: ProgramOptions = {}): Promise<Buffer> {
    const env = { ...options.env, NOTHING: "" };
    const ran = await tryGitAt(root, [...unfiltered, "-c", "core.splitIndex=false", ...args], { ...options, env });
    if (ran.exitCode === 0) return ran.stdout;
    throw new Problem(`The working tree cannot be read: ${ran.stderr}.`, "Mend that, or name a commit to judge.");
  }

  const status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"];
  const listed = records(await run(status), "latin1");
  const modified = listed.flatMap((entry) => (entry.startsWith(" M") ? entry.slice(3) : []));
  const unchanged = await unchangedLfsFiles(root, store, head, modified);
  const changes = listed.filter((entry) => !unchanged.has(entry.slice(3)));
  if (changes.length === 0) return head;
  const pathsOf = (entries: string[]) => recordBytes(entries.map((entry) => entry.slice(3).replace(/\/$/, "")));
  const isGone = (entry: string) => /^(D | D)/.test(entry);
  const tree = await withIndexOf(store, head, async (index) => {
    const env = { ...index, GIT_OBJECT_DIRECTORY: `${store.gitDir}/objects` };
    const update = ["-c", "core.sharedRepository=0644", "-c", "core.safecrlf=false", "update-index"];
    await run([...update, "--force-remove", "-z", "--stdin"], { env, input: pathsOf(changes.filter(isGone)) });
    const input = pathsOf(changes.filter((entry) => !isGone(entry)));
    await run([...update, "--add", "--remove", "--replace", "-z", "--stdin"], { env, input });
    return gitLine(store, ["write-tree"], { env: index });
  });
  if (tree === (await treeOf(store, head))) return head;
  return commitTree(store, { treeOf: tree, parent: head, message: "Uncommitted changes" });
}
