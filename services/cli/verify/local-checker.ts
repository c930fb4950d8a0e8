import { readFile, rename, utimes, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { createRedactor } from "#shared/config/redact.js";
import { type Mirror, openMirror } from "#shared/git/mirror.js";
import { removeOlder } from "#shared/git/retention.js";
import { askGit } from "#shared/git/user-checkout.js";
import { type Checker, createChecker } from "#shared/judge/checks/checker.js";
import type { ResultCache } from "#shared/judge/checks/result-cache.js";
import { claimServiceFolder, dataRoot, ensureFolder } from "#shared/runtime/data-folder.js";
import { isWithin } from "#shared/sandbox/host-files.js";
import { sweepWorkspaces } from "#shared/sandbox/workspace.js";
import { paint, showProgress, warn } from "../output.js";
import type { Rules } from "./settings.js";

const KEPT_MS = 7 * 86_400_000;

/** Nightkeep's own copy of a checkout's commits. Copies and results that a week has not used are removed. */
export async function openLocalMirror(root: string): Promise<{ dataDir: string; mirror: Mirror }> {
  const dataDir = await claimServiceFolder(dataRoot(), "verify");
  await sweepWorkspaces(dataDir);
  for (const folder of ["results", "mirrors"]) await removeOlder(ensureFolder(dataDir, folder), KEPT_MS);
  const mirror = await openMirror(dataDir, { name: basename(root), url: root });
  await utimes(mirror.gitDir, new Date(), new Date());
  return { dataDir, mirror };
}

export function resultFiles(folder: string): ResultCache {
  return {
    get: (key) => readFile(join(folder, key)).catch(() => undefined),
    async put(key, bytes) {
      await writeFile(join(folder, "draft"), bytes);
      await rename(join(folder, "draft"), join(folder, key));
    },
  };
}

/** A checker that needs no NATS, and tells the terminal of each command. `nameOf` says what a commit is. */
export async function openLocalChecker(
  { dataDir, mirror }: { dataDir: string; mirror: Mirror },
  { config, repo }: Rules,
  nameOf: (commit: string) => string,
  signal: AbortSignal,
): Promise<Checker> {
  const root = mirror.remote.url;
  const redactor = createRedactor(config);
  // Addresses of submodules are relative to where the checkout came from.
  const remote = { ...mirror.remote, url: (await askGit(root, "remote", "get-url", "origin")) ?? root };
  const tell = (text: string) => warn(paint("dim", redactor.text(text)));
  return createChecker({
    dataDir,
    cacheDir: ensureFolder(dataRoot(), "cache"),
    mirror: { ...mirror, remote },
    repo,
    sandbox: config.sandbox,
    // PATH may lead into the checkout, whose programs the change could have replaced.
    privatePaths: [config.path, isWithin(root, homedir()) ? "" : root].filter(Boolean),
    cache: resultFiles(join(dataDir, "results")),
    redact: redactor.value,
    signal,
    onSetup: async (detail) => tell(detail),
    onStart: (commit, name) => showProgress(`Running ${name} on ${nameOf(commit)}…`),
    onCommand: ({ commit, result: { name, outcome, duration_ms } }) =>
      tell(`${name} on ${nameOf(commit)}: ${outcome} in ${(duration_ms / 1000).toFixed(1)} s`),
  });
}
