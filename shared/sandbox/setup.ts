import { readFile, rename, writeFile } from "node:fs/promises";
import { posix } from "node:path";
import { Problem } from "#shared/base/problem.js";
import { SUBMODULE_MODE } from "#shared/domain/change.js";
import { isManifest } from "#shared/ecosystems/files.js";
import type { TreeEntry } from "#shared/git/files.js";
import { type CacheEntry, cacheKey, readEntry, writeEntry } from "./cache-store.js";
import { patternsFor, untrackedPaths } from "./checkout.js";
import { machineKey } from "./confinement.js";
import { passedSecrets } from "./environment.js";
import { copyTree, removeTree, restoreAccess } from "./host-files.js";
import { describeEnd, runSandboxed } from "./run.js";
import { copyPaths, savedLayout, scrubSecrets } from "./saved-output.js";
import { isRoot } from "./user.js";
import type { Confinement, Workspace } from "./workspace-layout.js";

export interface Setup extends CacheEntry {
  command: string;
  timeoutMs: number;
  /** Makes a bare checkout of the trusted commit that setup runs on. */
  checkOutTrusted(): Promise<Workspace>;
  onStart(): Promise<unknown> | undefined;
}

const REPORTED_OUTPUT = 1500;

/** Everything that decides what setup writes. Files that its command names, such as a script, count too. */
export function setupKey(url: string, command: string, files: TreeEntry[], confinement: Confinement): string {
  const named = new Set(command.split(/[\s;&|()<>"'=]+/).map((word) => posix.normalize(word)));
  const inputs = files.filter(({ path, mode }) => isManifest(path) || named.has(path) || mode === SUBMODULE_MODE);
  return cacheKey("setup", [url, command, inputs, machineKey(confinement)]);
}

/** Gives the workspace a private copy of what setup wrote, running it first if need be. Returns its ignore patterns. */
export async function restoreSetup(workspace: Workspace, setup: Setup, signal?: AbortSignal): Promise<Buffer> {
  const copy = async (entry: string) => {
    const saved = savedLayout(entry);
    await copyTree(saved.tree, workspace.dir, signal);
    await copyTree(saved.home, workspace.home, signal);
    return readFile(saved.excludes);
  };
  for (;;) {
    const excludes = await readEntry(setup, copy, signal);
    if (excludes) return excludes;
    await writeEntry(setup, (draft) => runSetup(setup, draft, signal), { replace: false, signal });
  }
}

async function runSetup(setup: Setup, draft: string, signal?: AbortSignal): Promise<void> {
  const workspace = await setup.checkOutTrusted();
  try {
    await setup.onStart();
    const result = await runSandboxed(
      { ...workspace, gitIsWritable: true },
      { argv: ["sh", "-c", setup.command], tier: "external", timeoutMs: setup.timeoutMs, signal },
    );
    if (result.exitCode !== 0)
      throw new Problem(
        `Setup (\`${setup.command}\`) failed. ${describeEnd(result)}`,
        `Mend the repo's \`setup\` command; a registry token reaches it through \`sandbox.pass_env\`.\n${result.output.slice(-REPORTED_OUTPUT)}`.trim(),
      );
    if (!isRoot) await restoreAccess(workspace.root);
    const saved = savedLayout(draft);
    const written = (await untrackedPaths(workspace)).filter(
      (path) => !workspace.submodules.includes(path.replace(/\/$/, "")),
    );
    // Setup may also install into a submodule, which git does not look into.
    await copyPaths(workspace.dir, [...written, ...workspace.submodules], saved.tree);
    await rename(workspace.home, saved.home).catch(() => copyTree(workspace.home, saved.home));
    await writeFile(saved.excludes, patternsFor(written));
    await scrubSecrets(draft, passedSecrets(workspace.confinement.passEnv));
  } finally {
    await removeTree(workspace.root);
  }
}
