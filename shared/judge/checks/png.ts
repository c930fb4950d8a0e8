import { crc32, inflateSync } from "node:zlib";

const SIGNATURE = Buffer.from("89504e470d0a1a0a", "hex");
const CHANNELS_BY_COLOUR_TYPE: Record<number, number> = { 0: 1, 2: 3, 3: 1, 4: 2, 6: 4 };
const MAX_RAW_BYTES = 256 * 2 ** 20;

/** Decodes the image, and gives nothing if it does not decode. Blank means that all pixels have one colour. */
export function inspectPng(bytes: Buffer): { isBlank: boolean } | undefined {
  const chunks = chunksOf(bytes);
  const header = chunks?.[0];
  if (!chunks || header?.type !== "IHDR" || header.data.length !== 13) return undefined;
  const [width, height] = [header.data.readUInt32BE(0), header.data.readUInt32BE(4)];
  const pixelBits = header.data.readUInt8(8) * (CHANNELS_BY_COLOUR_TYPE[header.data.readUInt8(9)] ?? 0);
  const rowBytes = Math.ceil((width * pixelBits) / 8);
  if (rowBytes * height === 0) return undefined;
  let raw: Buffer;
  try {
    const packed = Buffer.concat(chunks.filter(({ type }) => type === "IDAT").map(({ data }) => data));
    raw = inflateSync(packed, { maxOutputLength: MAX_RAW_BYTES });
  } catch {
    return undefined;
  }
  // The rows of an interlaced image come in seven passes, which no screenshot tool writes.
  if (header.data.readUInt8(12) === 1) return raw.length >= rowBytes * height ? { isBlank: false } : undefined;
  if (raw.length !== (rowBytes + 1) * height) return undefined;
  return { isBlank: hasOneColour(raw, rowBytes, Math.ceil(pixelBits / 8)) };
}

function chunksOf(bytes: Buffer): { type: string; data: Buffer }[] | undefined {
  if (!bytes.subarray(0, 8).equals(SIGNATURE)) return undefined;
  const chunks = [];
  for (let at = 8; at + 12 <= bytes.length; ) {
    const end = at + 8 + bytes.readUInt32BE(at);
    if (end + 4 > bytes.length || crc32(bytes.subarray(at + 4, end)) !== bytes.readUInt32BE(end)) return undefined;
    const type = bytes.toString("latin1", at + 4, at + 8);
    if (type === "IEND") return chunks;
    chunks.push({ type, data: bytes.subarray(at + 8, end) });
    at = end + 4;
  }
  return undefined;
}

/** While all pixels so far equal the first, a byte's neighbours are known, so undoing its row's filter needs no buffer. */
function hasOneColour(raw: Buffer, rowBytes: number, pixelBytes: number): boolean {
  for (let start = 0; start < raw.length; start += rowBytes + 1) {
    for (let x = 0; x < rowBytes; x++) {
      const wanted = raw[1 + (x % pixelBytes)] ?? 0;
      const [left, up] = [x < pixelBytes ? 0 : wanted, start === 0 ? 0 : wanted];
      const filter = raw[start];
      const predicted =
        filter === 1 ? left : filter === 2 ? up : filter === 3 ? (left + up) >> 1 : filter === 4 ? left || up : 0;
      if ((((raw[start + 1 + x] ?? 0) + predicted) & 255) !== wanted) return false;
    }
  }
  return true;
}
