import { crc32, deflateSync } from "node:zlib";
import fc from "fast-check";
import { expect, it } from "vitest";
import { inspectPng } from "#shared/judge/checks/captures.js";

function chunk(type, data) {
  const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
  bytes.writeUInt32BE(data.length);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

/** A grey image, three pixels wide, with one of the five row filters on each row. */
function png(rows, filters, height = rows.length) {
  const raw = rows.flatMap((row, y) => [
    filters[y],
    ...row.map((value, x) => {
      const [left, up, corner] = [row[x - 1] ?? 0, rows[y - 1]?.[x] ?? 0, rows[y - 1]?.[x - 1] ?? 0];
      const [paeth] = [left, up, corner].sort(
        (a, b) => Math.abs(left + up - corner - a) - Math.abs(left + up - corner - b),
      );
      return value - [0, left, up, (left + up) >> 1, paeth][filters[y]];
    }),
  ]);
  const header = Buffer.from([0, 0, 0, 3, 0, 0, 0, height, 8, 0, 0, 0, 0]);
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(Buffer.from(raw))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

it("calls an image blank exactly when it has one colour, under every filter", () => {
  const filters = fc.array(fc.nat(4), { minLength: 2, maxLength: 2 });
  fc.assert(
    fc.property(fc.nat(255), fc.nat(11), filters, (grey, odd, each) => {
      const pixels = Array.from({ length: 6 }, (_, index) => (index === odd ? grey ^ 1 : grey));
      expect(inspectPng(png([pixels.slice(0, 3), pixels.slice(3)], each))).toEqual({ isBlank: odd >= 6 });
    }),
    { seed: 7, numRuns: 300 },
  );
});

it("refuses an image that is cut short, damaged or smaller than it claims", () => {
  const whole = png([[1, 2, 3]], [0]);
  const cut = Array.from(whole, (_, length) => whole.subarray(0, length));
  const damaged = Array.from(whole, (_, at) =>
    Buffer.from(whole.map((byte, index) => (index === at ? byte ^ 64 : byte))),
  );
  expect([...cut, ...damaged, png([[1, 2, 3]], [0], 2)].filter(inspectPng)).toEqual([]);
});
