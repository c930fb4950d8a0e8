// What a run of setup was made from. The file system says so: each file's access time is set back before the run, and
// those that have moved afterwards were read.
import { lstatSync, type Stats } from "node:fs";
import { lstat, readdir, readFile, utimes } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import { runProgram } from "#shared/base/program.js";
import { oncePer } from "#shared/base/remember.js";
import { SYMLINK_MODE } from "#shared/domain/change.js";
import type { TreeEntry } from "#shared/git/files.js";
import { recordBytes } from "#shared/git/local.js";
import type { CloneRefs } from "#shared/git/mirror.js";
import { manifestsIn } from "./build-cache.js";
import { pathBytes } from "./host-files.js";
import { layoutOf, type Workspace } from "./workspace-layout.js";

/** A commit as setup would meet it. Paths are in latin1. */
export interface SetupSubject {
  commit: string;
  entries: readonly TreeEntry[];
  refs: CloneRefs;
}

const readsSchema = z.object({
  /** Null stands for all, where the file system keeps no access times. */
  files: z.array(z.string()).nullable(),
  folders: z.array(z.string()).nullable(),
  readsGit: z.boolean(),
});
type Reads = z.infer<typeof readsSchema>;

export const inputsSchema = readsSchema.extend({ digests: z.object({ read: z.string(), possible: z.string() }) });
export type SetupInputs = z.infer<typeof inputsSchema>;

const digestsFor = oncePer((_: readonly TreeEntry[]) => new Map<string, SetupInputs["digests"]>());

/**
 * `stale`: setup read something that has changed. `doubtful`: it may have, by asking whether a new file exists or by
 * asking git, which leaves no trace of what was asked.
 */
export function freshnessOf(inputs: SetupInputs, subject: SetupSubject): "fresh" | "doubtful" | "stale" {
  const known = digestsFor(subject.entries);
  const key = hashOf([inputs, subject.commit, subject.refs]);
  const { read, possible } = known.get(key) ?? digestsOf(inputs, subject);
  known.set(key, { read, possible });
  if (read !== inputs.digests.read) return "stale";
  return possible === inputs.digests.possible ? "fresh" : "doubtful";
}

function digestsOf({ files, folders, readsGit }: Reads, { commit, entries, refs }: SetupSubject) {
  const [wasRead, wasListed] = [files && new Set(files), folders && new Set(folders)];
  const manifests = new Set(manifestsIn(entries));
  const read = entries.filter(
    (entry) => (wasRead?.has(entry.path) ?? true) || manifests.has(entry) || entry.mode >= SYMLINK_MODE,
  );
  const paths = wasListed?.size === 0 ? [] : entries.map(({ path }) => path);
  const listed = [...paths, ...foldersOf(paths)].filter((path) => wasListed?.has(dirname(path)) ?? true);
  return {
    read: hashOf([read, listed]),
    possible: hashOf([entries.map(({ path, mode }) => [path, mode]), readsGit && [commit, refs]]),
  };
}

function foldersOf(paths: string[]): string[] {
  const folders = new Set(["."]);
  for (const path of paths)
    for (let above = dirname(path); !folders.has(above); above = dirname(above)) folders.add(above);
  return [...folders];
}

function statsIfAny(path: Buffer): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

const STATS_AT_ONCE = 1000;
const LONG_AGO_S = 1;
const wasAccessed = (stats: Stats | undefined) => stats?.atimeMs !== LONG_AGO_S * 1000;

async function keepsAccessTimes(path: string, access: (path: string) => Promise<unknown>): Promise<boolean> {
  await utimes(path, LONG_AGO_S, new Date());
  await access(path);
  return wasAccessed(await lstat(path));
}

/** Call it just before setup runs, and its result just after. That also gives the tracked files that were changed. */
export async function watchInputs({ root, dir }: Workspace, subject: SetupSubject) {
  const { sandboxGit, head, etc } = layoutOf(root);
  const files = subject.entries.filter(({ mode }) => mode <= SYMLINK_MODE).map(({ path }) => path);
  const folders = foldersOf(subject.entries.map(({ path }) => path));
  const gitHead = join(sandboxGit, "HEAD");
  // Waiting for each costs ten times as much as the call itself.
  async function statsOf(paths: string[]) {
    const stats: (Stats | undefined)[] = [];
    for (const path of paths)
      if (stats.push(statsIfAny(pathBytes(dir, path))) % STATS_AT_ONCE === 0) await setImmediate();
    return stats;
  }

  const touch = ["-0", "touch", "-achd", `@${LONG_AGO_S}`, "--", gitHead];
  await runProgram("xargs", touch, { cwd: dir, input: recordBytes([...files, ...folders].map((path) => `./${path}`)) });
  // Git would read every file that is no older than its index, only to find it unchanged.
  await utimes(join(sandboxGit, "index"), new Date(), new Date(Date.now() + 1000));
  const [seesFiles, seesFolders] = [await keepsAccessTimes(head, readFile), await keepsAccessTimes(etc, readdir)];
  const before = await statsOf(files);

  return async () => {
    const [after, folderStats] = [await statsOf(files), await statsOf(folders)];
    const differs = (index: number, ...fields: (keyof Stats)[]) =>
      fields.some((field) => before[index]?.[field] !== after[index]?.[field]);
    // A file that was linked to, or whose access time was put back, has a new change time.
    const read = files.filter((_, index) => wasAccessed(after[index]) || differs(index, "ctimeMs"));
    const reads = {
      files: seesFiles ? read : null,
      folders: seesFolders ? folders.filter((_, index) => wasAccessed(folderStats[index])) : null,
      readsGit: !seesFiles || wasAccessed(await lstat(gitHead).catch(() => undefined)),
    };
    const changed = files.filter((_, index) => differs(index, "ino", "size", "mtimeMs", "mode"));
    return { inputs: { ...reads, digests: digestsOf(reads, subject) }, changed };
  };
}
