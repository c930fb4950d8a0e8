import { mkdir, mkdtemp, realpath } from "node:fs/promises";
import { join } from "node:path";
import { ownerPrefix } from "./host-files.js";
import { writeEtc } from "./system-files.js";
import { grantFewToSandbox } from "./user.js";
import { layoutOf } from "./workspace-layout.js";

export function workspacesFolder(dataDir: string): string {
  return join(dataDir, "workspaces");
}

/** Closed workspaces, until they are removed. */
export function trashFolder(dataDir: string): string {
  return join(dataDir, "trash");
}

/** A new folder in `parent` that only Nightkeep's user can enter, named for the thread that owns it. */
export async function makeOwnedFolder(parent: string): Promise<string> {
  await mkdir(parent, { recursive: true, mode: 0o700 });
  return mkdtemp(join(await realpath(parent), ownerPrefix()));
}

/** An empty workspace. */
export async function makeFolders(
  dataDir: string,
  hostNames: string[] = [],
): Promise<{ root: string; dir: string; home: string }> {
  const root = await makeOwnedFolder(workspacesFolder(dataDir));
  const { dir, home, sandboxGit, pipes, etc } = layoutOf(root);
  const folders = [join(dir, ".git"), home, sandboxGit, pipes];
  await Promise.all([...folders.map((folder) => mkdir(folder, { recursive: true })), writeEtc(etc, hostNames)]);
  await grantFewToSandbox(dir, home, etc);
  return { root, dir, home };
}
