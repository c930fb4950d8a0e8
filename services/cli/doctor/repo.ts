import { randomUUID } from "node:crypto";
import { accessSync, constants, existsSync } from "node:fs";
import { join } from "node:path";
import { requirePushable } from "#shared/app/push-obstacles.js";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { taskId } from "#shared/domain/task/new-task.js";
import { latestCommits } from "#shared/git/history.js";
import { type Mirror, openMirror } from "#shared/git/mirror.js";
import { remedyFor } from "#shared/git/refusal.js";
import { type Head, localPathOf } from "#shared/git/remote.js";
import { dataRoot, ensureFolder } from "#shared/runtime/data-folder.js";
import { removeTree } from "#shared/sandbox/host-files.js";
import { type Examine, failure, type Outcome, ok, warning } from "./finding.js";
import { lookAtForge } from "./remote-services.js";
import { examineInSandbox } from "./sandboxed.js";

/**
 * `dataDir` is this run's own. Without `canRun`, the sandbox is broken and nothing is tried in it. Says whether any
 * test was seen to run.
 */
export async function examineRepo(
  examine: Examine,
  config: Config,
  repo: RepoConfig,
  dataDir: string,
  canRun: boolean,
): Promise<boolean> {
  const about: Examine = (subject, look) => examine(`${repo.name}: ${subject}`, look);
  const { forge } = repo;
  if (forge) await about("forge", () => lookAtForge(forge));
  const mirror = await openMirror(dataDir, repo);
  try {
    const fetched = mirror.fetch();
    const isReachable = await about("fetch", async () => describeHead(await fetched));
    const commit = isReachable ? (await fetched)?.commit : undefined;
    if (!commit) return false;
    if (Object.keys(repo.checks).length === 0)
      await about("checks", () =>
        failure("It has none, so Nightkeep can tell neither what is broken nor what is mended. Set `test`."),
      );
    if (config.mode === "work") await about("push", () => lookAtPush(mirror, repo, commit));
    const cacheDir = ensureFolder(dataRoot(), "cache");
    return canRun && (await examineInSandbox(about, config, repo, { dataDir, cacheDir, mirror, commit }));
  } finally {
    await removeTree(mirror.gitDir);
  }
}

function describeHead(head: Head | null): Outcome {
  if (!head) return warning("It has no commits yet, so its commands are untested. Commit something.");
  return ok(`${head.branch} is at ${head.commit.slice(0, 7)}.`);
}

const COMMITS_READ = 20;

/** The remote's hooks run only for a real push, so what they want is guessed from the history. */
async function lookAtPush(mirror: Mirror, repo: RepoConfig, commit: string): Promise<Outcome> {
  const { remote } = mirror;
  const { branchPrefix, signOff } = repo.offers;
  const how = await requirePushable(
    mirror,
    repo,
    commit,
    branchPrefix + taskId(randomUUID()),
    new AbortController().signal,
  );
  const path = localPathOf(remote.url);
  const folders = path
    ? ["objects", "refs/heads", ".git/objects", ".git/refs/heads"].map((name) => join(path, name))
    : [];
  const locked = folders.filter(existsSync).find((folder) => !isWritable(folder));
  if (locked) return failure(`This user cannot write to ${locked}. Run Nightkeep as the repo's owner.`);
  if (how.unsigned) return warning(`Your git config signs commits, but offers will be unsigned. ${how.unsigned}`);
  if (how.mayNotCreate)
    return warning(
      `Its rules let only some users create ${branchPrefix}* branches. If this user is not one: ${remedyFor("branch")}`,
    );
  const commits = await latestCommits(mirror, commit, { limit: COMMITS_READ });
  if (!signOff && commits.every(({ trailers }) => trailers.some((each) => /^Signed-off-by:/i.test(each))))
    return warning(`Its latest commits are all signed off, and offers will not be. ${remedyFor("sign_off")}`);
  return ok(`A dry run of pushing a ${branchPrefix}* branch works${how.signing ? ", and so does signing" : ""}.`);
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
