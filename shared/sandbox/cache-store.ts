import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { withFileLock } from "#shared/base/file-lock.js";
import { hashOf } from "#shared/base/hash.js";
import { runProgram } from "#shared/base/program.js";
import { removeTree } from "./host-files.js";

const MAX_ENTRIES = 200;
/** Of the setups of one repo, command and machine. */
const MAX_OF_A_FAMILY = 8;
const MAX_BYTES = 20 * 2 ** 30;
const MAX_IDLE_MS = 30 * 86_400_000;

/** A folder of saved files that processes share. It appears whole or not at all, and no sandbox ever mounts it. */
export interface CacheEntry {
  cacheDir: string;
  key: string;
}

export function cacheKey(kind: "setup" | "build", inputs: unknown): string {
  return `${kind}-${hashOf(inputs, 32)}`;
}

/** A family's members have its key, a plus sign and a name of their own. */
const familyOf = (key: string) => key.split("+")[0] ?? key;

/** Gives each member of a family with the text of one of its files, the most recently used first. */
export async function membersOf({ cacheDir, key }: CacheEntry, file: string) {
  const folder = await folderOf(cacheDir);
  const keys = (await readdir(folder)).filter((name) => familyOf(name) === key && !name.includes("."));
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

/** Lends the entry to `read`, during which it is neither replaced nor evicted. Undefined if there is none. */
export async function readEntry<T>(entry: CacheEntry, read: (path: string) => Promise<T>, signal?: AbortSignal) {
  const path = join(await folderOf(entry.cacheDir), entry.key);
  if (!existsSync(path)) return undefined;
  const readIfThere = async () => {
    if (!existsSync(path)) return undefined;
    await utimes(path, new Date(), new Date());
    return read(path);
  };
  return withFileLock(`${path}.lock`, readIfThere, { shared: true, signal });
}

/** Has `fill` write the entry, one writer at a time. If it throws, nothing is stored. */
export async function writeEntry(
  entry: CacheEntry,
  fill: (draft: string) => Promise<void>,
  { replace, signal }: { replace: boolean; signal?: AbortSignal },
): Promise<void> {
  const folder = await folderOf(entry.cacheDir);
  const path = join(folder, entry.key);
  const write = async () => {
    if (!replace && existsSync(path)) return;
    const draft = `${path}.draft`;
    try {
      await removeTree(draft);
      await mkdir(draft);
      await fill(draft);
      const kibibytes = Number.parseInt((await runProgram("du", ["-sk", draft])).toString(), 10);
      await writeFile(join(draft, "bytes"), String(kibibytes * 1024));
      await discard(path);
      await rename(draft, path);
    } finally {
      if (existsSync(draft)) await removeTree(draft);
    }
  };
  await withFileLock(`${path}.lock`, write, { signal });
  await evict(folder, entry.key);
}

/** Renames first, so that a kill halfway leaves no entry with files missing. */
async function discard(path: string): Promise<void> {
  if (existsSync(`${path}.old`)) await removeTree(`${path}.old`);
  if (!existsSync(path)) return;
  await rename(path, `${path}.old`);
  await removeTree(`${path}.old`);
}

/** Removes every entry that is not in use. It needs no room itself. */
export async function dropEntries(cacheDir: string): Promise<void> {
  const folder = join(cacheDir, "sandbox");
  for (const name of await readdir(folder).catch(() => [])) {
    if (!name.endsWith(".lock")) continue;
    const path = join(folder, name.slice(0, -".lock".length));
    // One that cannot go must not keep the others.
    await withFileLock(`${path}.lock`, () => discard(path), { ifFree: true }).catch(() => {});
  }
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
    if (key === newest || (hasRoom && Date.now() - usedAt < MAX_IDLE_MS)) continue;
    const path = join(folder, key);
    const remove = async () => {
      if ((await lastUseOf(path)) !== usedAt) return;
      await discard(path);
      await removeTree(`${path}.draft`);
      await rm(`${path}.lock`);
    };
    await withFileLock(`${path}.lock`, remove, { ifFree: true });
  }
}
