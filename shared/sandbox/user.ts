import { lchown, readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { runProgram } from "#shared/base/program.js";

/** What commands run as when Nightkeep is root. Debian and systemd hand this id to nobody. */
const UNPRIVILEGED_ID = 65530;

export const isRoot = process.getuid?.() === 0;
export const sandboxUid = isRoot ? UNPRIVILEGED_ID : (process.getuid?.() ?? UNPRIVILEGED_ID);
export const sandboxGid = isRoot ? UNPRIVILEGED_ID : (process.getgid?.() ?? UNPRIVILEGED_ID);

/** Lets the sandbox's user use files, folders or sockets that Nightkeep made for it. Follows no link. */
export async function grantToSandbox(...paths: string[]): Promise<void> {
  if (isRoot) await runProgram("chown", ["-RPh", `${sandboxUid}:${sandboxGid}`, "--", ...paths]);
}

/** The same for `path` under `root` and the folders that lead to it, but not for what they hold. */
export async function grantWayToSandbox(root: string, path: string): Promise<void> {
  for (let each = path; isRoot && each !== "."; each = dirname(each))
    await lchown(join(root, each), sandboxUid, sandboxGid);
}

/** The same for what Nightkeep has written to `written`, which is seen through `folder`, and for no saved file under it. */
export async function grantWrittenToSandbox(written: string, folder: string): Promise<void> {
  const script = `find "$1" -mindepth 1 ! -uid ${sandboxUid} ! -type c -printf '%P\\0' | xargs -0r chown -h ${sandboxUid}:${sandboxGid} --`;
  if (isRoot) await runProgram("sh", ["-c", script, "sh", written], { cwd: folder });
}

/** The same without starting a process, for small folders that no command has had access to. */
export async function grantFewToSandbox(...folders: string[]): Promise<void> {
  if (!isRoot) return;
  const grant = async (folder: string) => {
    const names = ["", ...(await readdir(folder, { recursive: true }))];
    await Promise.all(names.map((name) => lchown(join(folder, name), sandboxUid, sandboxGid)));
  };
  await Promise.all(folders.map(grant));
}
