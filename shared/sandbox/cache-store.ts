import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { takeFileLock, withFileLock } from "#shared/base/file-lock.js";
import { hashOf } from "#shared/base/hash.js";
import { runProgram } from "#shared/base/program.js";
import { removeTree } from "./host-files.js";
import { removeMeanwhile } from "./removals.js";

const MAX_ENTRIES = 200;
/** Such as the setups of one repo, command and machine. */
const MAX_OF_A_FAMILY = 8;
const MAX_BYTES = 20 * 2 ** 30;
const MAX_IDLE_MS = 30 * 86_400_000;

/** A folder of saved files that processes share. It appears whole or not at all, and never changes. */
export interface CacheEntry {
  cacheDir: string;
  key: string;
}

export function cacheKey(kind: "setup" | "build" | "tree", inputs: unknown): string {
  return `${kind}-${hashOf(inputs, 32)}`;
}

/** Starts the key of what a task has made. That cannot be made again, so only its age or the task's end removes it. */
export const OF_TASK = "task-";

/** A family's members have its key, a plus sign and a name of their own. */
const familyOf = (key: string) => key.split("+")[0] ?? key;

async function keysOf({ cacheDir, key }: CacheEntry): Promise<string[]> {
  return (await readdir(await folderOf(cacheDir))).filter((name) => name.startsWith(`${key}+`) && !name.includes("."));
}

/** Gives each member of a family with the text of one of its files, the most recently used first. */
export async function membersOf(family: CacheEntry, file: string) {
  const { cacheDir } = family;
  const [folder, keys] = [await folderOf(cacheDir), await keysOf(family)];
  const members = await Promise.all(
    keys.map(async (member) => ({
      entry: { cacheDir, key: member },
      usedAt: await lastUseOf(join(folder, member)),
      text: await readFile(join(folder, member, file), "utf8").catch(() => ""),
    })),
  );
  return members.filter(({ text }) => text).sort((a, b) => b.usedAt - a.usedAt);
}

async function lastUseOf(path: string): Promise<number> {
  return (await stat(path).catch(() => undefined))?.mtimeMs ?? 0;
}

async function folderOf(cacheDir: string): Promise<string> {
  const folder = join(cacheDir, "sandbox");
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** An entry that is not evicted until it is released, or its descriptor is closed. */
export interface HeldEntry {
  path: string;
  descriptor: number;
  release(): void;
}

/** Nothing if there is no such entry. */
export async function holdEntry(entry: CacheEntry, signal?: AbortSignal): Promise<HeldEntry | undefined> {
  const path = join(await folderOf(entry.cacheDir), entry.key);
  const lock = existsSync(path) ? await takeFileLock(`${path}.lock`, { shared: true, signal }) : undefined;
  if (!lock) return undefined;
  try {
    await utimes(path, new Date(), new Date());
    return { path, descriptor: lock.fd, release: lock.release };
  } catch (error) {
    lock.release();
    if (existsSync(path)) throw error;
    return undefined;
  }
}

type Fill = (draft: string) => Promise<void>;

/** Has `fill` write the entry unless it exists, one writer at a time. If it throws, nothing is stored. */
export async function writeEntry(entry: CacheEntry, fill: Fill, signal?: AbortSignal): Promise<void> {
  const folder = await folderOf(entry.cacheDir);
  const path = join(folder, entry.key);
  const draft = `${path}.draft`;
  const write = async () => {
    try {
      if (existsSync(path)) return;
      if (existsSync(draft)) await removeTree(draft);
      await mkdir(draft);
      await fill(draft);
      const kibibytes = Number.parseInt((await runProgram("du", ["-sk", draft])).toString(), 10);
      await writeFile(join(draft, "bytes"), String(kibibytes * 1024));
      await rename(draft, path);
    } finally {
      if (existsSync(draft)) await removeTree(draft);
      await rm(`${draft}.lock`);
    }
  };
  // Writers have a lock of their own, or the second would wait for as long as the first one's workspace is open.
  await withFileLock(`${path}.lock`, () => withFileLock(`${draft}.lock`, write, { signal }), { shared: true, signal });
  removeMeanwhile(evict(folder, entry.key));
}

/** The member of a family that `writeLatest` wrote last. */
export async function holdLatest(family: CacheEntry, signal?: AbortSignal): Promise<HeldEntry | undefined> {
  const key = (await keysOf(family)).sort().at(-1);
  return key === undefined ? undefined : holdEntry({ ...family, key }, signal);
}

/** Writes a member that takes the place of the family's others. */
export async function writeLatest(family: CacheEntry, fill: Fill): Promise<void> {
  const older = await keysOf(family);
  await writeEntry({ ...family, key: `${family.key}+${Date.now()}-${randomUUID()}` }, fill);
  removeMeanwhile(dropMembers(family, older));
}

/** Removes those of a family's members that are not in use. */
export async function dropMembers(family: CacheEntry, keys?: string[]): Promise<void> {
  for (const key of keys ?? (await keysOf(family))) await removeIfFree(join(await folderOf(family.cacheDir), key));
}

async function removeIfFree(path: string, isStillUnwanted = async () => true): Promise<void> {
  const remove = async () => {
    if (!(await isStillUnwanted())) return;
    await discard(path);
    if (existsSync(`${path}.draft`)) await removeTree(`${path}.draft`);
    await rm(`${path}.draft.lock`, { force: true });
    await rm(`${path}.lock`);
  };
  await withFileLock(`${path}.lock`, remove, { ifFree: true });
}

/** Renames first, so that a kill halfway leaves no entry with files missing. */
async function discard(path: string): Promise<void> {
  if (existsSync(`${path}.old`)) await removeTree(`${path}.old`);
  if (!existsSync(path)) return;
  await rename(path, `${path}.old`);
  await removeTree(`${path}.old`);
}

/** The keys of all entries, and of those that are being written. */
export async function keysIn(cacheDir: string): Promise<string[]> {
  const names = await readdir(join(cacheDir, "sandbox")).catch(() => []);
  return names.flatMap((name) => /^([^.]+)\.lock$/.exec(name)?.[1] ?? []);
}

/** Removes every entry that is not in use and can be made again, and counts them. It needs no room itself. */
export async function dropEntries(cacheDir: string): Promise<number> {
  let dropped = 0;
  for (const key of (await keysIn(cacheDir)).filter((each) => !each.startsWith(OF_TASK))) {
    const path = join(cacheDir, "sandbox", key);
    const existed = existsSync(path);
    // One that cannot go must not keep the others.
    await withFileLock(`${path}.lock`, () => discard(path), { ifFree: true }).catch(() => {});
    if (existed && !existsSync(path)) dropped += 1;
  }
  return dropped;
}

/** Removes the least recently used entries beyond the bounds, and what failed or killed writers left. */
async function evict(folder: string, newest: string): Promise<void> {
  const keys = new Set((await readdir(folder)).map((name) => name.split(".")[0] ?? name));
  const entries = await Promise.all(
    [...keys].map(async (key) => ({
      key,
      usedAt: await lastUseOf(join(folder, key)),
      bytes: Number(await readFile(join(folder, key, "bytes"), "utf8").catch(() => 0)),
    })),
  );
  let total = 0;
  const members = new Map<string, number>();
  for (const [rank, { key, usedAt, bytes }] of entries.sort((a, b) => b.usedAt - a.usedAt).entries()) {
    total += bytes;
    const place = (members.get(familyOf(key)) ?? 0) + 1;
    members.set(familyOf(key), place);
    const hasRoom = rank < MAX_ENTRIES && place <= MAX_OF_A_FAMILY && total <= MAX_BYTES;
    if (key === newest || ((hasRoom || key.startsWith(OF_TASK)) && Date.now() - usedAt < MAX_IDLE_MS)) continue;
    const path = join(folder, key);
    await removeIfFree(path, async () => (await lastUseOf(path)) === usedAt);
  }
}
