import { appendFile, chmod, chown, mkdir, readFile, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { messageOf, Problem } from "#shared/base/problem.js";
import { askGit } from "#shared/git/user-checkout.js";

/** Writes a file unless something is already there, and keeps it out of `git status`. True if it was written. */
export async function createFile(path: string, text: string): Promise<boolean> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text, { flag: "wx" });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === "EEXIST" && syscall === "open") return false;
    throw new Problem(`Cannot write ${path} (${messageOf(error)}).`, "Choose another place with --config.");
  }
  await exclude(path);
  return true;
}

/** The file is whole at every moment, for a running `up` and on a full disk. A link to it stays one. */
export async function replaceFile(path: string, text: string): Promise<void> {
  const file = await realpath(path);
  const draft = `${file}.${process.pid}.new`;
  try {
    await writeFile(draft, text, { mode: 0o600 });
    const { mode, uid, gid } = await stat(file);
    await chmod(draft, mode);
    if (process.getuid?.() === 0) await chown(draft, uid, gid);
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw new Problem(`Cannot write ${path} (${messageOf(error)}).`, "Run this as a user who may write to its folder.");
  }
}

/** Uses the checkout's private ignore list: changing .gitignore would itself be a change. */
async function exclude(path: string): Promise<void> {
  const folder = dirname(path);
  if ((await askGit(folder, "rev-parse", "--is-inside-work-tree")) !== "true") return;
  if ((await askGit(folder, "check-ignore", "--", basename(path))) !== undefined) return;
  const prefix = await askGit(folder, "rev-parse", "--show-prefix");
  const list = await askGit(folder, "rev-parse", "--git-path", "info/exclude");
  if (prefix === undefined || list === undefined) return;
  const file = resolve(folder, list);
  const pattern = `/${prefix}${basename(path)}`.replace(/[\\*?[ ]/g, "\\$&");
  const before = await readFile(file, "utf8").catch(() => "");
  await mkdir(dirname(file), { recursive: true });
  await appendFile(file, `${before === "" || before.endsWith("\n") ? "" : "\n"}${pattern}\n`);
}
