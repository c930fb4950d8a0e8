// What a task's steps have built and git ignores. No checkpoint holds it, so it is kept here while the task waits.
// It is packed and unpacked inside the sandbox, since a command chose its names and links.
import { mkdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { patient } from "#shared/base/patience.js";
import { type CacheEntry, cacheKey, dropMembers, holdLatest, writeLatest } from "./cache-store.js";
import { describeEnd, runSandboxed } from "./run.js";
import { layoutOf, type Workspace } from "./workspace-layout.js";

const FOLDER = "/run/nightkeep-kept";
const ARCHIVE = `${FOLDER}/output.tar`;
/** A service that is told to stop packs first, and has a minute in all. */
const TIMEOUT_MS = patient(30_000);

/** `owner` names the task's attempt. */
export const keptOutputOf = (cacheDir: string, owner: unknown): CacheEntry => ({
  cacheDir,
  key: cacheKey("task", owner),
});

// Only what has been written since the checkout: setup's output and the build cache come back by themselves.
const PACK = `git ls-files -z --others --ignored --exclude-standard | sed -z 's,^,./,' |
  xargs -0r sh -c 'find "$@" ! -type d -newerct "@$0" -print0' "$1" | tar --create --null --files-from - --file ${ARCHIVE}`;

export async function keepIgnoredOutput(workspace: Workspace, kept: CacheEntry): Promise<void> {
  const since = ((await stat(layoutOf(workspace.root).excludes)).mtimeMs / 1000).toFixed(3);
  await writeLatest(kept, async (draft) => {
    await mkdir(join(draft, "archive"), { mode: 0o755 });
    const mounts = [{ source: join(draft, "archive"), target: FOLDER, writable: true }];
    const result = await runSandboxed(workspace, {
      argv: ["sh", "-c", PACK, "sh", since],
      tier: "read",
      mounts,
      timeoutMs: TIMEOUT_MS,
    });
    if (result.exitCode !== 0) throw new Error(`${describeEnd(result)} ${result.output}`);
  });
}

export async function restoreIgnoredOutput(workspace: Workspace, kept: CacheEntry, signal: AbortSignal): Promise<void> {
  const held = await holdLatest(kept, signal);
  if (!held) return;
  const mounts = [{ source: join(held.path, "archive"), target: FOLDER }];
  const argv = ["tar", "--extract", "--file", ARCHIVE];
  const result = await runSandboxed(workspace, { argv, tier: "write", mounts, timeoutMs: TIMEOUT_MS, signal });
  held.release();
  if (result.exitCode !== 0) throw new Error(`${describeEnd(result)} ${result.output}`);
}

export const dropIgnoredOutput = (kept: CacheEntry) => dropMembers(kept);
