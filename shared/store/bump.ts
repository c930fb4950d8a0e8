import type { Bus } from "#shared/bus/connect.js";
import type { Bump } from "#shared/domain/task/task.js";
import { importBundle } from "#shared/git/bundle.js";
import { overlay, rebase } from "#shared/git/commit.js";
import type { Mirror } from "#shared/git/mirror.js";
import { loadArtifact } from "./artifacts.js";

/** A bump on `base`: all of it, and its approved dependencies alone, on which `setup` may run. Undefined if it conflicts. */
export async function bumpOn(bus: Bus, mirror: Mirror, bump: Bump | undefined, base: string) {
  if (!bump) return undefined;
  const stored = await importBundle(mirror, await loadArtifact(bus, bump.work.bundle));
  const { commit: whole } = await rebase(mirror, stored, { base: bump.base.commit, head: base });
  return whole ? { whole, dependencies: await overlay(mirror, base, whole, bump.paths) } : undefined;
}
