import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { inflateSync } from "node:zlib";
import { PNG } from "pngjs";
import { readFileWithin } from "#shared/sandbox/host-files.js";
import { HOME_PATH } from "#shared/sandbox/workspace-layout.js";

const FOLDER = "nightkeep-captures";
const MAX_CAPTURES = 30;
const MAX_PIXELS = 64 * 2 ** 20;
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

/** Gives nothing if the image does not decode. Blank means that all pixels have one colour. */
export function inspectPng(bytes: Buffer): { isBlank: boolean } | undefined {
  try {
    if (!holdsEveryPixel(bytes)) return undefined;
    const { data } = PNG.sync.read(bytes);
    return { isBlank: data.subarray(4).equals(data.subarray(0, -4)) };
  } catch {
    return undefined;
  }
}

/** Samples in a pixel, by the header's colour type. */
const CHANNELS = [1, 0, 3, 1, 2, 0, 4];

/** pngjs fills a short image up with whatever is in memory, and unpacks an interlaced one without a bound. */
function holdsEveryPixel(bytes: Buffer): boolean {
  const [width, height] = [bytes.readUInt32BE(16), bytes.readUInt32BE(20)];
  if (width * height === 0 || width * height > MAX_PIXELS) return false;
  const size = height * (1 + Math.ceil((width * bytes.readUInt8(24) * (CHANNELS[bytes.readUInt8(25)] ?? 0)) / 8));
  const parts: Buffer[] = [];
  for (let at = 8; at < bytes.length - 8; at += 12 + bytes.readUInt32BE(at)) {
    if (bytes.toString("latin1", at + 4, at + 8) === "IDAT")
      parts.push(bytes.subarray(at + 8, at + 8 + bytes.readUInt32BE(at)));
  }
  return inflateSync(Buffer.concat(parts), { maxOutputLength: 4 * size }).length >= size;
}
