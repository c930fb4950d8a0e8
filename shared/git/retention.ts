import { readdir, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { runProgram, tryProgram } from "#shared/base/program.js";
import { type GitStore, git, gitLine, objectId } from "./local.js";

const DAY_MS = 86_400_000;
const PIN_LIFE_MS = 14 * DAY_MS;

/**
 * Marks a commit as whole in the mirror and in use, which keeps it for two weeks more.
 * A pin is a plain file, not a ref: it costs no process, and a kill leaves no lock behind.
 */
export async function pin({ gitDir }: GitStore, commit: string): Promise<string> {
  await writeFile(join(gitDir, "pins", objectId(commit)), "\n");
  return commit;
}

/** False when the commit has no pin. */
export function renewPin({ gitDir }: GitStore, commit: string): Promise<boolean> {
  const now = new Date();
  return utimes(join(gitDir, "pins", objectId(commit)), now, now).then(
    () => true,
    () => false,
  );
}

async function ageMs(path: string): Promise<number> {
  return Date.now() - ((await stat(path).catch(() => undefined))?.mtimeMs ?? 0);
}

export async function isCollectionDue({ gitDir }: GitStore): Promise<boolean> {
  return (await ageMs(join(gitDir, "collected"))) > DAY_MS;
}

/**
 * Only the holder of the mirror's lock changes refs, so any of git's lock files that it finds were left by a kill.
 * Says whether there were any.
 */
export async function clearStaleLocks({ gitDir }: GitStore): Promise<boolean> {
  const notPrivate = ["-not", "-path", `./scratch/*`];
  const stale = ["(", "-name", "*.lock", "-o", "-name", "gc.pid", "-o", "-name", "packed-refs.new", ")"];
  const search = [".", "-ignore_readdir_race", "-type", "f", ...stale, ...notPrivate, "-delete", "-print"];
  return (await runProgram("find", search, { cwd: gitDir })).length > 0;
}

/** Drops what neither the watched branch nor a live pin reaches. Call it with the mirror's lock held. */
export async function collectGarbage(store: GitStore): Promise<void> {
  await writeFile(join(store.gitDir, "collected"), "\n");
  await clearStaleLocks(store);
  await removeOlder(join(store.gitDir, "scratch"), DAY_MS);
  // LFS objects are fetched again when they are needed.
  const stale = ["-type", "f", "-ctime", `+${PIN_LIFE_MS / DAY_MS}`, "-delete"];
  await tryProgram("find", [join(store.gitDir, "lfs"), ...stale]);
  const pinned = new Set(await removeOlder(join(store.gitDir, "pins"), PIN_LIFE_MS));
  const before = await gitLine(store, ["for-each-ref", "--format=%(objectname)", "refs/pins"]);
  const expired = before.split("\n").filter((commit) => commit && !pinned.has(commit));
  const updates = [
    ...expired.map((commit) => `delete refs/pins/${commit}\n`),
    ...[...pinned].map((commit) => `update refs/pins/${commit} ${commit}\n`),
  ];
  await git(store, ["update-ref", "--stdin"], { input: updates.join("") });
  // The grace period covers commits that are being made meanwhile.
  await git(store, ["gc", "--quiet", "--prune=2.days.ago"], { timeoutMs: 3_600_000 });
}

/** Returns the names that remain. */
export async function removeOlder(folder: string, lifeMs: number): Promise<string[]> {
  const kept: string[] = [];
  for (const name of await readdir(folder)) {
    if ((await ageMs(join(folder, name))) > lifeMs) await rm(join(folder, name), { recursive: true, force: true });
    else kept.push(name);
  }
  return kept;
}
