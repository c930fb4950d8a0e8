// Under an overlay, all that commands have written is in one small folder. A look at that can spare git's at every file.
import { lstatSync, readdirSync } from "node:fs";
import { layoutOf, type Workspace } from "./workspace-layout.js";

const MAX_ENTRIES = 300;
/** Change times go by the kernel's ticks, so a second write soon after the first may show the same. */
const SETTLED_MS = 25;

/** Differs after any write to the worktree. Nothing where that cannot be told cheaply, or not yet. */
export function markOfWrites({ root, overlay }: Workspace): string | undefined {
  if (!overlay?.layers.dir.length) return undefined;
  const latestMs = Date.now() - SETTLED_MS;
  const paths = [layoutOf(root).dir];
  let mark = "";
  try {
    for (const path of paths) {
      const stats = lstatSync(path);
      // A time in whole seconds is that of a file system which keeps no finer ones.
      if (stats.ctimeMs > latestMs || stats.ctimeMs % 1000 === 0 || paths.length > MAX_ENTRIES) return undefined;
      mark += `${stats.ino} ${stats.ctimeMs}\n`;
      if (stats.isDirectory()) for (const name of readdirSync(path)) paths.push(`${path}/${name}`);
    }
  } catch {
    // A name is not UTF-8, or a command has closed a folder.
    return undefined;
  }
  return mark;
}
