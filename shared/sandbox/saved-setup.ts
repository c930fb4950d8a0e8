// What a run of setup on a trusted commit left, as a cache entry holds it.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { runProgram } from "#shared/base/program.js";
import { allOf, TOOLCHAINS } from "#shared/ecosystems/ecosystems.js";
import type { TreeEntry } from "#shared/git/files.js";
import { recordBytes } from "#shared/git/local.js";
import { type CacheEntry, membersOf } from "./cache-store.js";
import { copyTree, moveTree, removeTree } from "./host-files.js";
import type { Layer } from "./layers.js";
import { copyFolders, copyPaths, moveFolders, scrubSecrets } from "./saved-output.js";
import { refreshIndex, treeIn } from "./saved-tree.js";
import { inputsSchema } from "./setup-inputs.js";
import { layoutOf, type Workspace } from "./workspace-layout.js";

const RECORD = "record.json";
const PACKAGE_CACHES = allOf(TOOLCHAINS, "packageCaches");

/** Paths are in latin1. */
const recordSchema = z.object({
  commit: z.string(),
  inputs: inputsSchema,
  refusedHosts: z.array(z.string()).optional(),
  /** The untracked paths that it wrote. */
  written: z.array(z.string()),
  submodules: z.array(z.string()),
  /** A digest of the commit's attribute files. */
  attributes: z.string(),
  /** How many files there are in those, without the empty ones. */
  files: z.number(),
  /** The tracked files that it changed or removed, as the commit has them. */
  changed: z.array(z.object({ path: z.string(), id: z.string() })),
  /** Its tracked files are as git wrote them: setup changed none, and none is LFS content or a submodule. */
  isExact: z.boolean().optional(),
  /** When its package caches were begun, if later runs may start from them. */
  cachesSinceMs: z.number().nullable(),
});
export type SetupRecord = z.infer<typeof recordSchema>;
export type SavedSetup = CacheEntry & SetupRecord;

/** The most recently used first. */
export async function savedSetups(family: CacheEntry): Promise<SavedSetup[]> {
  const members = await membersOf(family, RECORD);
  return members.map(({ entry, text }) => ({ ...entry, ...recordSchema.parse(JSON.parse(text)) }));
}

/** Takes the workspace's own folders, tracked files and all, so that nothing large is written twice. */
export async function saveSetup(workspace: Workspace, record: SetupRecord, draft: string): Promise<void> {
  const { dir, home } = workspace;
  const { sandboxGit, index } = layoutOf(workspace.root);
  await copyPaths(
    dir,
    record.changed.map(({ path }) => path),
    join(draft, "changed"),
  );
  await moveFolders(home, join(draft, "packages"), PACKAGE_CACHES);
  await Promise.all([moveTree(dir, treeIn(draft).dir), moveTree(home, join(draft, "home"))]);
  if (record.inputs.readsGit) await moveTree(sandboxGit, join(draft, "git"));
  await scrubSecrets(workspace, draft);
  await moveTree(index, treeIn(draft).index);
  await refreshIndex(workspace, draft);
  await writeFile(join(draft, RECORD), JSON.stringify(record));
}

/** Everything that setup added, but for its downloads. */
export function outputLayers(entry: string, { written, submodules }: SetupRecord, signal?: AbortSignal): Layer[] {
  const [{ dir }, home] = [treeIn(entry), join(entry, "home")];
  return [
    // Setup may also install into a submodule, which git does not look into.
    { place: "dir", folder: dir, copyTo: (target) => copyPaths(dir, [...written, ...submodules], target) },
    { place: "home", folder: home, copyTo: (target) => copyTree(home, target, signal) },
  ];
}

/** Only what the package managers have downloaded, so that nothing which setup made can outlive its source. */
export function packageLayer(entry: string, signal?: AbortSignal): Layer {
  const folder = join(entry, "packages");
  return { place: "home", folder, copyTo: (target) => copyFolders(folder, target, PACKAGE_CACHES, signal) };
}

/** After the checkout: what setup did to tracked files that `entries` has unchanged, and to this very commit's `.git`. */
export async function restoreEdits(
  entry: string,
  workspace: Workspace,
  record: SetupRecord,
  entries: readonly TreeEntry[],
) {
  const changed = new Map(record.changed.map(({ path, id }) => [path, id]));
  const paths = entries.filter(({ path, id }) => changed.get(path) === id).map(({ path }) => path);
  if (paths.length > 0) {
    await runProgram("xargs", ["-0", "rm", "-f", "--"], { cwd: workspace.dir, input: recordBytes(paths) });
    await copyPaths(join(entry, "changed"), paths, workspace.dir);
  }
  if (!record.inputs.readsGit || record.commit !== workspace.commit) return;
  const { sandboxGit } = layoutOf(workspace.root);
  await removeTree(sandboxGit);
  await copyTree(join(entry, "git"), sandboxGit);
}
