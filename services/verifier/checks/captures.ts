import { lstat, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { inspectPng } from "./png.js";

const FOLDER = "nightkeep-captures";
const MAX_CAPTURES = 30;
const MAX_CAPTURE_BYTES = 10 * 2 ** 20;

export const CAPTURE_ENV = { NIGHTKEEP_CAPTURE_DIR: `/home/nightkeep/${FOLDER}` };

export type Capture = { name: string } & ({ png: Uint8Array; isBlank: boolean } | { fault: string });

/** The command is over, so nothing can swap a file for a link between the look and the read. */
export async function readCaptures(home: string): Promise<Capture[]> {
  const folder = join(home, FOLDER);
  if (!(await lstat(folder).catch(() => undefined))?.isDirectory()) return [];
  const names = (await readdir(folder)).filter((name) => /\.png$/i.test(name)).sort();
  const captures: Capture[] = [];
  for (const file of names.slice(0, MAX_CAPTURES)) {
    const plain = `${file
      .slice(0, -4)
      .replace(/[^\w-]/g, "_")
      .slice(0, 80)}`;
    const isTaken = captures.some((each) => each.name === `${plain}.png`);
    const name = isTaken ? `${plain}.${captures.length}.png` : `${plain}.png`;
    captures.push({ name, ...(await readImage(join(folder, file))) });
  }
  if (names.length > MAX_CAPTURES) captures.push({ name: "The folder", fault: `holds over ${MAX_CAPTURES} images` });
  return captures;
}

async function readImage(path: string) {
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isFile()) return { fault: "is not a regular file" };
  if (stats.size > MAX_CAPTURE_BYTES) return { fault: "is over 10 MiB" };
  const png = await readFile(path).catch(() => undefined);
  if (!png) return { fault: "cannot be read" };
  const image = inspectPng(png);
  return image ? { png, isBlank: image.isBlank } : { fault: "is not a whole PNG image" };
}
