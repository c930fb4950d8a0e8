import type { Bus } from "#shared/bus/connect.js";
import type { Work } from "#shared/domain/task/task.js";
import { createBundle } from "#shared/git/bundle.js";
import { patchBetween } from "#shared/git/diff.js";
import type { GitStore } from "#shared/git/local.js";
import { saveArtifact } from "./artifacts.js";

/** Stores what `latest` adds to `base`, as a bundle and as a patch for people. `mask` takes secrets out of the patch. */
export async function saveWork(
  bus: Bus,
  task: string,
  { mirror, base, latest }: { mirror: GitStore; base: string; latest: string },
  mask: (text: string) => string,
): Promise<Work> {
  const diff = await patchBetween(mirror, base, latest);
  // Steps that undo each other have changed nothing.
  const commit = diff === "" ? base : latest;
  const [bundle, patch] = await Promise.all([
    createBundle(mirror, base, commit).then((bytes) => saveArtifact(bus, task, "bundle", bytes)),
    saveArtifact(bus, task, "patch", mask(diff)),
  ]);
  return { commit, bundle, patch };
}
