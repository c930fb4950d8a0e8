// Under an overlay, all that commands have written is in one small folder. A look at that can spare git's at every file.
import { lstatSync, readdirSync } from "node:fs";
import { layoutOf, type Workspace } from "./workspace-layout.js";

const MAX_ENTRIES = 300;
/** Change times go by the kernel's ticks, so a second write soon after the first may show the same. */
const SETTLED_MS = 25;

export interface Mark {
  text: string;
  /** From then on, any write to the worktree gives another text. */
  settlesAtMs: number;
}

/** Nothing where writes cannot be told cheaply. */
export function markOfWrites({ root, overlay }: Workspace): Mark | undefined {
  if (!overlay?.layers.dir.length) return undefined;
  const paths = [layoutOf(root).dir];
  const mark = { text: "", settlesAtMs: 0 };
  try {
    for (const path of paths) {
      const stats = lstatSync(path);
      // A time in whole seconds is that of a file system which keeps no finer ones.
      if (stats.ctimeMs % 1000 === 0 || paths.length > MAX_ENTRIES) return undefined;
      mark.text += `${stats.ino} ${stats.ctimeMs}\n`;
      mark.settlesAtMs = Math.max(mark.settlesAtMs, stats.ctimeMs + SETTLED_MS);
      if (stats.isDirectory()) for (const name of readdirSync(path)) paths.push(`${path}/${name}`);
    }
  } catch {
    // A name is not UTF-8, or a command has closed a folder.
    return undefined;
  }
  return mark;
}
