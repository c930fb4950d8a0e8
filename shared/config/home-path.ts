import { homedir } from "node:os";
import { join } from "node:path";

/** Turns a leading `~/` into the home folder. A shell does not do so in quotes, nor does an `.env` file. */
export function expandHome(path: string, home = homedir()): string {
  return /^~(\/|$)/.test(path) ? join(home, path.slice(1)) : path;
}
