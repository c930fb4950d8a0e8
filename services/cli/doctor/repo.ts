import { randomUUID } from "node:crypto";
import { accessSync, constants, existsSync } from "node:fs";
import { join } from "node:path";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { type Mirror, openMirror } from "#shared/git/mirror.js";
import { type Head, localPathOf, OWN_BRANCH_PREFIX, remoteProblem, tryRemote } from "#shared/git/remote.js";
import { dataRoot, ensureFolder } from "#shared/runtime/data-folder.js";
import { removeTree } from "#shared/sandbox/host-files.js";
import { type Examine, failure, type Outcome, ok, warning } from "./finding.js";
import { lookAtForge } from "./remote-services.js";
import { examineInSandbox } from "./sandboxed.js";

/** `dataDir` is this run's own. Without `canRun`, the sandbox is broken and nothing is tried in it. */
export async function examineRepo(
  examine: Examine,
  config: Config,
  repo: RepoConfig,
  dataDir: string,
  canRun: boolean,
) {
  const about: Examine = (subject, look) => examine(`${repo.name}: ${subject}`, look);
  const { forge } = repo;
  if (forge) await about("forge", () => lookAtForge(forge));
  const mirror = await openMirror(dataDir, repo);
  try {
    const fetched = mirror.fetch();
    const isReachable = await about("fetch", async () => describeHead(await fetched));
    const commit = isReachable ? (await fetched)?.commit : undefined;
    if (!commit) return;
    if (config.mode === "work") await about("push", () => lookAtPush(mirror, commit));
    const cacheDir = ensureFolder(dataRoot(), "cache");
    if (canRun) await examineInSandbox(about, config, repo, { dataDir, cacheDir, mirror, commit });
  } finally {
    await removeTree(mirror.gitDir);
  }
}

function describeHead(head: Head | null): Outcome {
  if (!head) return warning("It has no commits yet, so its commands are untested. Commit something.");
  return ok(`${head.branch} is at ${head.commit.slice(0, 7)}.`);
}

/** A dry run is refused where the credentials are, but sends nothing, so it cannot see the remote's hooks and rules. */
async function lookAtPush({ remote, gitDir }: Mirror, commit: string): Promise<Outcome> {
  const target = `${commit}:refs/heads/${OWN_BRANCH_PREFIX}doctor-${randomUUID()}`;
  const result = await tryRemote(remote, ["push", "--dry-run", "--porcelain", "--no-verify"], [target], { gitDir });
  if (result.exitCode !== 0) throw remoteProblem(remote, "push to", result);
  const path = localPathOf(remote.url);
  const folders = path
    ? ["objects", "refs/heads", ".git/objects", ".git/refs/heads"].map((name) => join(path, name))
    : [];
  const locked = folders.filter(existsSync).find((folder) => !isWritable(folder));
  if (locked) return failure(`This user cannot write to ${locked}. Run Nightkeep as the repo's owner.`);
  return ok(`A dry run of pushing a ${OWN_BRANCH_PREFIX}* branch works.`);
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
