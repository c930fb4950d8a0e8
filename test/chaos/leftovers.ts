import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { workspacesFolder } from "#shared/sandbox/workspace-folders.js";

const list = (folder) => (existsSync(folder) ? readdirSync(folder) : []);

/** The worktrees in a service's data folder. */
export function worktreesOf({ data, name }) {
  const slots = list(join(data, name)).filter((each) => /^\d+$/.test(each));
  return slots.flatMap((slot) => list(workspacesFolder(join(data, name, slot))));
}

/** Whoever their parent is by now: sandboxed processes have the folder mounted, and the others name it as an argument. */
export function processesUsing(folder) {
  return readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid))
    .flatMap((pid) => {
      try {
        const [command, mounts] = ["cmdline", "mountinfo"].map((file) => readFileSync(`/proc/${pid}/${file}`, "utf8"));
        return (command + mounts).includes(folder) ? [command.replaceAll("\0", " ")] : [];
      } catch {
        return [];
      }
    });
}
