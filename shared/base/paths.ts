import { accessSync, constants, existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** Relative entries are skipped, since they would find a worktree's files. */
export function findOnPath(program: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => folder.startsWith("/"));
  return folders.map((folder) => join(folder, program)).find(isProgram);
}

export const isOnPath = (program: string) => findOnPath(program) !== undefined;

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Turns a leading `~/` into the home folder. A shell does not do so in quotes, nor does an `.env` file. */
export function expandHome(path: string, home = homedir()): string {
  return /^~(\/|$)/.test(path) ? join(home, path.slice(1)) : path;
}

function findPackageRoot(): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json"))) {
    if (folder === dirname(folder)) throw new Error("Nightkeep's package.json is missing");
    folder = dirname(folder);
  }
  return folder;
}

/** A file of the installed package. Bundling moves modules about, so `import.meta.url` cannot locate neighbours. */
export function packageFile(path: string): string {
  return join(findPackageRoot(), path);
}
