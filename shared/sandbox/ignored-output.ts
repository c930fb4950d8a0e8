// What a task's steps have built and git ignores. No checkpoint holds it, so it is kept here while the task waits.
// It is packed and unpacked inside the sandbox, since a command chose its names and links.
import { mkdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { hashOf } from "#shared/base/hash.js";
import { patient } from "#shared/base/patience.js";
import { type CacheEntry, dropMembers, holdLatest, keysIn, OF_TASK, writeLatest } from "./cache-store.js";
import { describeEnd, runSandboxed } from "./run.js";
import { layoutOf, type Workspace } from "./workspace-layout.js";

const FOLDER = "/run/nightkeep-kept";
const ARCHIVE = `${FOLDER}/output.tar`;
/** A service that is told to stop packs first, and has a minute in all. */
const TIMEOUT_MS = patient(30_000);

export const keptOutputOf = (cacheDir: string, task: string, attempt: unknown): CacheEntry => ({
  cacheDir,
  key: `${OF_TASK}${task}-${hashOf(attempt, 12)}`,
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

/** For the tasks that have ended while they waited, or in another executor. */
export async function sweepIgnoredOutput(cacheDir: string, isOpen: (task: string) => Promise<boolean>): Promise<void> {
  for (const key of (await keysIn(cacheDir)).filter((each) => each.startsWith(OF_TASK))) {
    const [task = ""] = key.slice(OF_TASK.length).split("-");
    if (!(await isOpen(task))) await dropMembers({ cacheDir, key }, [key]);
  }
}
