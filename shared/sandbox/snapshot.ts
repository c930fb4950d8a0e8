import { existsSync, statSync } from "node:fs";
import { lstat, readFile, rename, rm, writeFile } from "node:fs/promises";
import { type Mark, markOfChanges } from "#shared/base/change-mark.js";
import { patient } from "#shared/base/patience.js";
import { isProblem, messageOf, Problem } from "#shared/base/problem.js";
import { tryProgram } from "#shared/base/program.js";
import { commitTree } from "#shared/git/commit.js";
import { entriesAt, putInIndex } from "#shared/git/files.js";
import { treeOf } from "#shared/git/history.js";
import { git, gitLine, recordBytes, records } from "#shared/git/local.js";
import { ignoring, inWorktree } from "./checkout.js";
import { untouchedFiles } from "./given-files.js";
import { hasRealParents, pathBytes, restoreAccess } from "./host-files.js";
import { layoutOf, type Workspace } from "./workspace-layout.js";

const MAX_FILES = 20_000;
const MAX_BYTES = 100 * 2 ** 20;
const MAX_NESTING = 8;
/** Git waits for ever on a named pipe called .gitignore, so the first try is a short one. */
const FIRST_TRY_MS = patient(5000);

/**
 * Commits the worktree's state into the mirror, on top of the previous snapshot, which it returns if nothing changed.
 * Git normalises each file by the repo's attributes. Ignored files and what setup wrote are left out.
 * No command may be writing meanwhile. Too large a change is a Problem.
 */
export async function snapshot(workspace: Workspace): Promise<string> {
  const [mark, last] = [markOfWrites(workspace), latest.get(workspace)];
  if (last && mark?.text === last.mark) return last.commit;
  const commit = await commitChanges(workspace);
  if (mark && mark.settlesAtMs < Date.now()) latest.set(workspace, { mark: mark.text, commit });
  else latest.delete(workspace);
  return commit;
}

const latest = new WeakMap<Workspace, { mark: string; commit: string }>();

/** Under an overlay, all that commands have written is in one small folder. A look at that spares git's at every file. */
export function markOfWrites({ root, overlay }: Workspace): Mark | undefined {
  return overlay?.layers.dir.length ? markOfChanges([layoutOf(root).dir]) : undefined;
}

async function commitChanges(workspace: Workspace): Promise<string> {
  const { head, index } = layoutOf(workspace.root);
  const previous = await readFile(head, "utf8");
  const changed = await stage(workspace, FIRST_TRY_MS).catch(async (error) => {
    if (isProblem(error)) throw error;
    await rm(`${index}.lock`, { force: true });
    await restoreAccess(workspace.dir);
    await tryProgram("find", [workspace.dir, "-type", "p", "-delete"]);
    await stage(workspace).catch((again) => {
      throw isProblem(again)
        ? again
        : new Problem(`The worktree cannot be saved: ${messageOf(again)}.`, "Retry the task.");
    });
    return true;
  });
  if (!changed) return previous;
  const [tree, before] = await Promise.all([
    gitLine(workspace, ["write-tree"], inWorktree(workspace)),
    treeOf(workspace, previous),
  ]);
  if (tree === before) return previous;
  const commit = await commitTree(workspace, { treeOf: tree, parent: previous, message: "Checkpoint" });
  await writeFile(`${head}.new`, commit);
  await rename(`${head}.new`, head);
  return commit;
}

/** Brings the index up to date by plumbing: `git add` and `git status` run git inside nested repositories. */
async function stage(workspace: Workspace, timeoutMs?: number): Promise<boolean> {
  await refreshOnce(workspace, timeoutMs);
  const untouched = await untouchedFiles(workspace);
  const paths = (await changedPaths(workspace, timeoutMs)).filter((path) => !untouched.has(path));
  const hasRestored = await restoreEntries(workspace, untouched);
  if (paths.length === 0) return hasRestored;
  const tooLarge = (what: string) =>
    new Problem(
      `The change is too large to keep: it has ${what}.`,
      "Add build output to .gitignore, or do less at once.",
    );
  if (paths.length > MAX_FILES) throw tooLarge(`more than ${MAX_FILES} files`);
  const present: string[] = [];
  let bytes = 0;
  for (const path of paths) {
    const stats = await lstat(pathBytes(workspace.dir, path)).catch(() => undefined);
    if (!(stats?.isFile() || stats?.isSymbolicLink()) || !(await hasRealParents(workspace.dir, path))) continue;
    present.push(path);
    bytes += stats.size;
  }
  if (bytes > MAX_BYTES) throw tooLarge(`more than ${MAX_BYTES / 2 ** 20} MiB`);
  const kept = new Set(present);
  const gone = paths.filter((path) => !kept.has(path));
  const update = (flags: string[], names: string[]) =>
    git(
      workspace,
      ["update-index", ...flags, "-z", "--stdin"],
      inWorktree(workspace, { input: recordBytes(names), timeoutMs }),
    );
  if (gone.length > 0) await update(["--force-remove"], gone);
  if (present.length > 0) await update(["--add", "--replace"], present);
  return true;
}

/** An earlier snapshot may hold an edit of one of these files, which has since been undone. */
async function restoreEntries(workspace: Workspace, paths: Set<string>): Promise<boolean> {
  if (paths.size === 0) return false;
  const staged = ["diff-index", "--cached", "--name-only", "--no-renames", "-z", workspace.commit];
  const undone = new Set(
    records(await git(workspace, staged, inWorktree(workspace)), "latin1").filter((path) => paths.has(path)),
  );
  if (undone.size === 0) return false;
  const entries = (await entriesAt(workspace, workspace.commit, "latin1")).filter(({ path }) => undone.has(path));
  await putInIndex(workspace, entries, inWorktree(workspace));
  return true;
}

/**
 * Git re-reads every file whose owner has changed or that is as new as the index, which is all of a fresh checkout.
 * One refresh, in a later second, makes each further snapshot a matter of `lstat`.
 */
async function refreshOnce(workspace: Workspace, timeoutMs?: number): Promise<void> {
  const { refreshed, excludes } = layoutOf(workspace.root);
  if (existsSync(refreshed) || Date.now() - statSync(excludes).ctimeMs < 1000) return;
  await git(
    workspace,
    ["update-index", "-q", "--ignore-submodules", "--refresh"],
    inWorktree(workspace, { timeoutMs }),
  );
  await writeFile(refreshed, "");
}

async function changedPaths(workspace: Workspace, timeoutMs?: number): Promise<string[]> {
  const args = ["ls-files", "-z", "--modified", "--others", ...ignoring(workspace)];
  for (let depth = 0; depth < MAX_NESTING; depth++) {
    const listed = records(await git(workspace, args, inWorktree(workspace, { timeoutMs })), "latin1");
    const paths = listed.filter((path) => !workspace.submodules.includes(path));
    // Git lists a nested repository, such as `cargo new` makes, as a folder. Without its .git it is plain files.
    const nested = paths.filter((path) => path.endsWith("/"));
    if (nested.length === 0) return paths;
    for (const path of nested) await rm(pathBytes(workspace.dir, `${path}.git`), { recursive: true, force: true });
  }
  throw new Problem(`The change nests git repositories more than ${MAX_NESTING} deep.`, "Remove their .git folders.");
}
