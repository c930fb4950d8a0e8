import { accessSync, constants, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { lockFile } from "#shared/base/file-lock.js";
import { expandHome } from "#shared/base/paths.js";
import { messageOf, Problem } from "#shared/base/problem.js";

const MAX_COPIES = 256;

/** `NIGHTKEEP_DATA`, or else a folder under the XDG state folder. */
export function dataRoot(env: NodeJS.ProcessEnv = process.env): string {
  const home = env.HOME || homedir();
  if (env.NIGHTKEEP_DATA) return resolve(expandHome(env.NIGHTKEEP_DATA, home));
  return resolve(env.XDG_STATE_HOME || join(home, ".local", "state"), "nightkeep");
}

/** Creates a folder that only its owner can enter, if it is not there yet. */
export function ensureFolder(...segments: string[]): string {
  const folder = join(...segments);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
    return folder;
  } catch (error) {
    throw new Problem(
      `Cannot write to ${folder} (${messageOf(error)}).`,
      "Point NIGHTKEEP_DATA at a folder that this user may write to.",
    );
  }
}

/**
 * Takes the first free `<root>/<service>/<n>` for the rest of this process's life.
 * So copies can share a volume, and a restarted service finds the mirrors of the one before it.
 */
export async function claimServiceFolder(root: string, service: string): Promise<string> {
  const parent = ensureFolder(root, service);
  for (let copy = 0; copy < MAX_COPIES; copy += 1) {
    if (await lockFile(join(parent, `${copy}.lock`))) return ensureFolder(parent, String(copy));
  }
  throw new Problem(`${MAX_COPIES} copies of ${service} already use ${root}.`, "Give this one another NIGHTKEEP_DATA.");
}
