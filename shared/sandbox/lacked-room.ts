import { existsSync } from "node:fs";
import { freeBytes, isDiskFull, NO_SPACE } from "#shared/base/disk.js";
import { tryProgram } from "#shared/base/program.js";
import { dropEntries } from "./cache-store.js";
import { LIMITS, type SandboxResult } from "./result.js";
import type { Workspace } from "./workspace-layout.js";

/**
 * Call it just before a command, and its result if that fails. It says whether the disk is to blame. The command is,
 * only if it began with room, took most of that itself, and no cache could give it more.
 */
export function watchRoom({ root, cacheDir }: Workspace) {
  const [sinceMs, beganWithRoom] = [Date.now(), !existsSync(root) || freeBytes(root) >= LIMITS.freeDiskBytes];
  return async ({ ended, output }: Pick<SandboxResult, "ended" | "output">): Promise<boolean> => {
    if (!existsSync(root)) return false;
    if (isDiskFull(root)) return true;
    const free = freeBytes(root);
    const wasStopped = ended === "file_size_limit" && free < LIMITS.freeDiskBytes;
    if (!beganWithRoom) return wasStopped || NO_SPACE.test(output);
    if (!wasStopped) return false;
    if (cacheDir && (await dropEntries(cacheDir)) > 0) return true;
    const sizes = await tryProgram("find", [root, "-newerct", `@${Math.floor(sinceMs / 1000)}`, "-printf", "%k\n"]);
    const kibibytes = sizes.stdout
      .toString()
      .split("\n")
      .reduce((total, size) => total + Number(size), 0);
    return kibibytes * 1024 < free / 2;
  };
}
