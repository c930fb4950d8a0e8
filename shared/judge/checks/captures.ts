import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { readFileWithin } from "#shared/sandbox/host-files.js";
import { HOME_PATH } from "#shared/sandbox/workspace-layout.js";
import { inspectPng } from "./png.js";

const FOLDER = "nightkeep-captures";
const MAX_CAPTURES = 30;
const MAX_CAPTURE_BYTES = 10 * 2 ** 20;

export const CAPTURE_ENV = { NIGHTKEEP_CAPTURE_DIR: `${HOME_PATH}/${FOLDER}` };

export type Capture = { name: string } & ({ png: Uint8Array; isBlank: boolean } | { fault: string });

export async function readCaptures(home: string): Promise<Capture[]> {
  const folder = join(home, FOLDER);
  if (!(await lstat(folder).catch(() => undefined))?.isDirectory()) return [];
  const names = (await readdir(folder).catch(() => [])).filter((name) => /\.png$/i.test(name)).sort();
  const captures: Capture[] = [];
  for (const file of names.slice(0, MAX_CAPTURES)) {
    const plain = `${file
      .slice(0, -4)
      .replace(/[^\w-]/g, "_")
      .slice(0, 80)}`;
    const isTaken = captures.some((each) => each.name === `${plain}.png`);
    const name = isTaken ? `${plain}.${captures.length}.png` : `${plain}.png`;
    captures.push({ name, ...(await readImage(folder, file)) });
  }
  if (names.length > MAX_CAPTURES) captures.push({ name: "The folder", fault: `holds over ${MAX_CAPTURES} images` });
  return captures;
}

async function readImage(folder: string, file: string) {
  const read = await readFileWithin(folder, file, MAX_CAPTURE_BYTES);
  if (!read.ok) return { fault: "is not a readable file in the folder" };
  if (read.truncated) return { fault: "is over 10 MiB" };
  const image = inspectPng(read.bytes);
  return image ? { png: read.bytes, isBlank: image.isBlank } : { fault: "is not a whole PNG image" };
}
