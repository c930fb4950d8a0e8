// What the host does with files that a sandbox may have written. Nothing here follows a link out.

import { constants, readFileSync, readlinkSync } from "node:fs";
import { type FileHandle, lstat, mkdir, open, readdir, readlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import { runProgram, tryProgram } from "#shared/base/program.js";
import { latin1 } from "#shared/git/local.js";

export type FileRead = { ok: true; bytes: Buffer; truncated: boolean } | { ok: false; reason: string };

/** Linux's O_PATH: names a file without opening it, so a pipe or a device is never touched. */
const O_PATH = 0o10000000;

export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
}

/**
 * Reads at most `maxBytes` of a regular file under `folder`. It checks the file that it holds, not its name,
 * so a link that is swapped in meanwhile cannot lead it out.
 */
export async function readFileWithin(folder: string, path: string, maxBytes: number): Promise<FileRead> {
  const refuse = (why: string): FileRead => ({ ok: false, reason: `${JSON.stringify(path)} ${why}.` });
  if (!isWithin(folder, resolve(folder, path))) return refuse("is outside the folder");
  const handles: FileHandle[] = [];
  try {
    const top = await open(folder, O_PATH);
    handles.push(top);
    const root = await readlink(`/proc/self/fd/${top.fd}`);
    const found = await open(resolve(folder, path), O_PATH);
    handles.push(found);
    const held = `/proc/self/fd/${found.fd}`;
    if (!isWithin(root, await readlink(held))) return refuse("is a link that leads out of the folder");
    const stats = await found.stat();
    if (!stats.isFile()) return refuse("is not a regular file");
    const file = await open(held, constants.O_RDONLY);
    handles.push(file);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(stats.size, maxBytes)));
    return { ok: true, bytes: buffer.subarray(0, bytesRead), truncated: stats.size > maxBytes };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return refuse(code === "ENOENT" ? "does not exist" : `cannot be read (${code})`);
  } finally {
    await Promise.all(handles.map((handle) => handle.close()));
  }
}

/** Makes `path` a folder under `root`. False if a link or a file is in the way. */
export async function makeFolderWithin(root: string, path: string): Promise<boolean> {
  let current = root;
  for (const part of path.split("/").filter((each) => each && each !== ".")) {
    current = join(current, part);
    await mkdir(current).catch(() => {});
    if (part === ".." || !(await lstat(current).catch(() => undefined))?.isDirectory()) return false;
  }
  return true;
}

/** Whether the folders that lead from `root` to `path` (latin1) are real ones. */
export async function hasRealParents(root: string, path: string): Promise<boolean> {
  const parts = path.split("/").slice(0, -1);
  for (let depth = 1; depth <= parts.length; depth++) {
    const stats = await lstat(pathBytes(root, parts.slice(0, depth).join("/"))).catch(() => undefined);
    if (!stats?.isDirectory()) return false;
  }
  return !parts.includes("..");
}

export async function isRealFolder(root: string, path: string): Promise<boolean> {
  const stats = await lstat(join(root, path)).catch(() => undefined);
  return stats?.isDirectory() === true && hasRealParents(root, latin1(path));
}

/** Joins a name in latin1, as git's listings are read, to its folder. */
export function pathBytes(root: string, path: string): Buffer {
  return Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
}

/**
 * Gives the owner back the permissions that a command took away, as Go does in its module cache. It leaves the other
 * files alone, since an overlay copies each that is changed.
 */
export async function restoreAccess(path: string): Promise<void> {
  if (!(await lstat(path).catch(() => undefined))?.isDirectory()) return;
  const grant = ["-exec", "chmod", "u+rwX", "{}"];
  const closed = ["-type", "d", "!", "-perm", "-u+rx", ...grant, ";"];
  await tryProgram("find", [
    path,
    ...closed,
    "-o",
    "!",
    "-type",
    "l",
    "!",
    "-type",
    "c",
    "!",
    "-perm",
    "-u+rw",
    ...grant,
    "+",
  ]);
}

/** A removal may run in the background, and must not outlive its service. */
const ENDS_WITH_THREAD = { under: ["setpriv", "--pdeathsig", "KILL"], diesWithThread: true };

/** Copes with read-only folders, any depth and any name. */
export async function removeTree(path: string): Promise<void> {
  const remove = ["-rf", "--one-file-system", "--", path];
  if ((await tryProgram("rm", remove, ENDS_WITH_THREAD)).exitCode === 0) return;
  await restoreAccess(path);
  await runProgram("rm", remove, ENDS_WITH_THREAD);
}

/** A private copy, with times and owners kept. It shares blocks where the file system can, and never an inode. */
export async function copyTree(source: string, target: string, signal?: AbortSignal): Promise<void> {
  await runProgram("cp", ["-aT", "--reflink=auto", "--", source, target], { signal });
}

/** A rename, or a copy where the two are on different file systems. */
export async function moveTree(source: string, target: string): Promise<void> {
  await runProgram("mv", ["-T", "--", source, target]);
}

function startOf(thread: string): string | undefined {
  try {
    return readFileSync(`/proc/${thread}/stat`, "latin1").split(") ").at(-1)?.split(" ")[19];
  } catch {
    return undefined;
  }
}

/** Starts the name of a folder that this thread owns, so that `removeOrphans` can tell when its owner has died. */
export function ownerPrefix(): string {
  const thread = readlinkSync("/proc/thread-self");
  return `${thread.replace("/task/", "-")}-${startOf(thread)}-`;
}

export async function removeOrphans(folder: string): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    const [, pid, thread, started] = /^(\d+)-(\d+)-(\d+)-/.exec(name) ?? [];
    if (!started || startOf(`${pid}/task/${thread}`) !== started) await removeTree(join(folder, name));
  }
}
