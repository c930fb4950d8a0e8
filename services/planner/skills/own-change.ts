import { isProblem } from "#shared/base/problem.js";
import { findRepo } from "#shared/config/lookup.js";
import { importBundle } from "#shared/git/bundle.js";
import { gitLine, objectId } from "#shared/git/local.js";
import { openMirror } from "#shared/git/mirror.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import { getTask } from "#shared/store/tasks.js";
import type { Planning } from "../planning.js";

/** Whether all that `head` adds is this task's merged offer. Otherwise each merged notebook page would earn another. */
export async function isOnlyOwnChange({ bus, config, dataDir, signal }: Planning, taskId: string, head: string) {
  const task = await getTask(bus, taskId);
  if (task?.state !== "merged" || !task.offer || !task.base) return false;
  try {
    const mirror = await openMirror(dataDir, findRepo(config, task.repo));
    for (const commit of [head, task.base.commit]) await mirror.ensure(commit, signal);
    const offer = await importBundle(mirror, await loadArtifact(bus, task.offer.bundle));
    const treeOf = (commit: string) => gitLine(mirror, ["rev-parse", `${objectId(commit)}^{tree}`]);
    return (await treeOf(offer)) === (await treeOf(head));
  } catch (error) {
    if (isProblem(error)) return false;
    throw error;
  }
}
