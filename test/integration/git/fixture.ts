import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { openMirror } from "#shared/git/mirror.js";
import { makeRepo } from "../../support/repo.js";
import { scratch } from "../../support/scratch.js";

/** A repo, its mirror, and a scratch home in place of this machine's git settings. */
export async function mirrored(files, options) {
  const home = scratch();
  const env = { HOME: home, XDG_CONFIG_HOME: home, GIT_CONFIG_NOSYSTEM: "1", GIT_ASKPASS: undefined, no_proxy: "*" };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const repo = makeRepo(files, { ...options, parent: home });
  const dataDir = join(home, "data");
  const mirror = await openMirror(dataDir, repo);
  await mirror.fetch();
  const commit = async (changes, message) => {
    repo.commit(changes, message);
    return (await mirror.fetch()).commit;
  };
  return { home, dataDir, repo, mirror, commit };
}
