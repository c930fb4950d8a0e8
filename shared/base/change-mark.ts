import { lstatSync, readdirSync, realpathSync } from "node:fs";

const MAX_ENTRIES = 300;
/** Change times go by the kernel's ticks, so a second write soon after the first may show the same. */
const SETTLED_MS = 25;

export interface Mark {
  text: string;
  /** From then on, any write gives another text. */
  settlesAtMs: number;
}

/** Tells writes to a few small files and folders from their change times. Nothing where that is not cheap and sure. */
export function markOfChanges(places: string[]): Mark | undefined {
  const mark = { text: "", settlesAtMs: 0 };
  try {
    const paths = places.map((place) => realpathSync.native(place));
    for (const path of paths) {
      const stats = lstatSync(path);
      // A time in whole seconds is that of a file system which keeps no finer ones.
      if (stats.ctimeMs % 1000 === 0 || paths.length > MAX_ENTRIES) return undefined;
      mark.text += `${stats.ino} ${stats.ctimeMs}\n`;
      mark.settlesAtMs = Math.max(mark.settlesAtMs, stats.ctimeMs + SETTLED_MS);
      if (stats.isDirectory()) for (const name of readdirSync(path)) paths.push(`${path}/${name}`);
    }
  } catch {
    // A name is not UTF-8, a folder is closed, or a file has just gone.
    return undefined;
  }
  return mark;
}
