// A worktree can differ from its commit before anyone has worked in it: an LFS file holds its content, setup may edit a
// tracked file, and a file may have been committed with line endings that its attributes forbid. None of that is work.
import { lstat, readFile, readlink, writeFile } from "node:fs/promises";
import { z } from "zod";
import { hashOfFile } from "#shared/base/hash.js";
import { git, records } from "#shared/git/local.js";
import { inWorktree } from "./checkout.js";
import { hasRealParents, pathBytes } from "./host-files.js";
import { layoutOf, type Workspace } from "./workspace-layout.js";

const givenSchema = z.array(z.object({ path: z.string(), stamp: z.string(), content: z.string() }));

/** A file's change time cannot be set back, so this also sees one that was rewritten and then restored. */
export async function stampOf({ dir }: Workspace, path: string): Promise<string> {
  const stats = await lstat(pathBytes(dir, path)).catch(() => undefined);
  return stats ? `${stats.ino} ${stats.ctimeMs}` : "gone";
}

/** A digest of all that git would store for a path (latin1). No command may be writing. */
export async function contentOf({ dir }: Workspace, path: string): Promise<string> {
  const file = pathBytes(dir, path);
  const stats = (await hasRealParents(dir, path)) ? await lstat(file).catch(() => undefined) : undefined;
  if (stats?.isSymbolicLink()) return `link ${await readlink(file, "latin1")}`;
  return stats?.isFile() ? `${stats.mode & 0o100} ${await hashOfFile(file).catch(() => "unreadable")}` : "gone";
}

/** Call it before the first command, in a workspace of which snapshots are taken. */
export async function noteGivenFiles(workspace: Workspace): Promise<void> {
  const listing = await git(workspace, ["ls-files", "-z", "--modified"], inWorktree(workspace));
  const given: z.infer<typeof givenSchema> = [];
  for (const path of records(listing, "latin1"))
    given.push({ path, stamp: await stampOf(workspace, path), content: await contentOf(workspace, path) });
  await writeFile(layoutOf(workspace.root).given, JSON.stringify(given));
}

/** Those of the noted paths that still are as they were given. */
export async function untouchedFiles(workspace: Workspace): Promise<Set<string>> {
  const noted = await readFile(layoutOf(workspace.root).given, "utf8").catch(() => "[]");
  const untouched = new Set<string>();
  for (const { path, stamp, content } of givenSchema.parse(JSON.parse(noted))) {
    if (stamp === (await stampOf(workspace, path)) || content === (await contentOf(workspace, path)))
      untouched.add(path);
  }
  return untouched;
}
