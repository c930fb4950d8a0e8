import { existsSync } from "node:fs";
import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { ProgramOptions } from "#shared/base/program.js";
import { SUBMODULE_MODE } from "#shared/domain/change.js";
import { entriesAt } from "#shared/git/files.js";
import { git, NEUTRAL_ATTRIBUTES, records } from "#shared/git/local.js";
import type { Submodule } from "#shared/git/submodules.js";
import { providePipe } from "./pipe.js";
import { grantToSandbox } from "./user.js";
import { layoutOf, OBJECTS_PATH, type Workspace } from "./workspace-layout.js";

// Handing the files to the sandbox's user changes their ctime and owner, and copying changes their inode.
const SANDBOX_CONFIG =
  "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tcheckStat = minimal\n\ttrustctime = false\n";

/** Options for the host's git on a worktree. The mirror is named as its git folder, so `.git` there is never read. */
export function inWorktree({ root, dir }: Pick<Workspace, "root" | "dir">, more: ProgramOptions = {}): ProgramOptions {
  return { cwd: dir, env: { GIT_WORK_TREE: dir, GIT_INDEX_FILE: layoutOf(root).index }, ...more };
}

export interface CheckOutOptions {
  /** Ignore patterns for what the caches have put in the worktree. */
  excludes: Buffer;
  /** Called only for a commit that has submodules. */
  fetchSubmodules(): Promise<Submodule[]>;
  signal?: AbortSignal | undefined;
}

/** Writes the commit's files over whatever the caches have put in the worktree. Gives its submodules' paths (latin1). */
export async function checkOut(workspace: Workspace, { excludes, fetchSubmodules, signal }: CheckOutOptions) {
  const layout = layoutOf(workspace.root);
  const sideBySide = [
    git(workspace, ["read-tree", "--reset", "-u", workspace.commit], inWorktree(workspace, { signal })),
    git(workspace, ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]),
    entriesAt(workspace, workspace.commit, "latin1"),
    providePipe(layout.pipes),
  ] as const;
  // After a failure the folder is removed, and nothing may still be writing to it.
  await Promise.allSettled(sideBySide);
  const [, tags, entries] = await Promise.all(sideBySide);
  const links = entries.filter(({ mode }) => mode === SUBMODULE_MODE).map(({ path }) => path);
  for (const [number, { path, commit }] of (links.length > 0 ? await fetchSubmodules() : []).entries()) {
    const dir = join(workspace.dir, path);
    const env = { GIT_WORK_TREE: dir, GIT_INDEX_FILE: `${layout.index}-${number}` };
    await git(workspace, ["read-tree", "--reset", "-u", commit], { cwd: dir, env, signal });
  }
  const files = {
    HEAD: `${workspace.commit}\n`,
    config: SANDBOX_CONFIG,
    "packed-refs": tags,
    "refs/.keep": "",
    "info/attributes": NEUTRAL_ATTRIBUTES,
    "info/exclude": excludes,
    "objects/info/alternates": `${OBJECTS_PATH}\n`,
  };
  const shallow = join(workspace.gitDir, "shallow");
  await Promise.all([
    ...Object.entries(files).map(async ([name, content]) => {
      await mkdir(dirname(join(layout.sandboxGit, name)), { recursive: true });
      await writeFile(join(layout.sandboxGit, name), content);
    }),
    copyFile(layout.index, join(layout.sandboxGit, "index")),
    existsSync(shallow) && copyFile(shallow, join(layout.sandboxGit, "shallow")),
    writeFile(layout.excludes, excludes),
    writeFile(layout.head, workspace.commit),
  ]);
  await grantToSandbox(workspace.dir, layout.sandboxGit);
  return links;
}

/** Paths (latin1) that the commit does not hold, ignored or not. A folder with no tracked file ends in a slash. */
export async function untrackedPaths(workspace: Workspace): Promise<string[]> {
  const listing = await git(workspace, ["ls-files", "-z", "--others", "--directory"], inWorktree(workspace));
  return records(listing, "latin1");
}

/** Ignore patterns that match exactly these paths (latin1). */
export function patternsFor(paths: string[]): Buffer {
  const escaped = paths.map((path) => path.replace(/[\\*?[ ]/g, "\\$&").replace(/[\r\n]/g, "?"));
  return Buffer.from(escaped.map((path) => `/${path}\n`).join(""), "latin1");
}
