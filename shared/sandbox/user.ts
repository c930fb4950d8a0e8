import { runProgram } from "../git/program.js";

/** What commands run as when Nightkeep is root. Debian and systemd hand this id to nobody. */
const UNPRIVILEGED_ID = 65530;

export const isRoot = process.getuid?.() === 0;
export const sandboxUid = isRoot ? UNPRIVILEGED_ID : (process.getuid?.() ?? UNPRIVILEGED_ID);
export const sandboxGid = isRoot ? UNPRIVILEGED_ID : (process.getgid?.() ?? UNPRIVILEGED_ID);

/** Lets the sandbox's user use files, folders or sockets that Nightkeep made for it. Follows no link. */
export async function grantToSandbox(...paths: string[]): Promise<void> {
  if (isRoot) await runProgram("chown", ["-RPh", `${sandboxUid}:${sandboxGid}`, "--", ...paths]);
}
