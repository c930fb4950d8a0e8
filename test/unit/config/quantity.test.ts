import fc from "fast-check";
import { expect, it } from "vitest";
import { parseBytes, parseCount, parseDurationMs, parseTimeOfDay } from "#shared/base/quantity.js";
import { closest } from "#shared/base/suggest.js";
import { decodeText } from "#shared/base/text.js";

const holds = (...args) => fc.assert(fc.property(...args), { seed: 2, numRuns: 300 });
const space = fc.constantFrom("", " ", "  ", "\u00a0");

it("reads a duration in any mix of units, spaces and letter case", () => {
  const part = (ms, ...units) =>
    fc
      .tuple(fc.nat(500), space, fc.mixedCase(fc.constantFrom(...units)), space)
      .map(([amount, ...rest]) => ({ ms: amount * ms, text: amount + rest.join("") }));
  const any = fc.oneof(
    part(1000, "s", "sec", "seconds"),
    part(60_000, "m", "min", "minutes"),
    part(3_600_000, "h", "hr", "hour"),
    part(86_400_000, "d", "days"),
  );
  holds(fc.array(any, { minLength: 1, maxLength: 4 }), (parts) => {
    expect(parseDurationMs(parts.map((each) => each.text).join(""))).toBe(parts.reduce((sum, { ms }) => sum + ms, 0));
  });
  expect([90, "90", 0.2, "1.5h", "1 hour and 5 min"].map(parseDurationMs)).toEqual([9e4, 9e4, 200, 54e5, 39e5]);
});

it("reads every minute of the day on both clocks", () => {
  for (let minute = 0; minute < 1440; minute++) {
    const [hour, rest] = [Math.floor(minute / 60), String(minute % 60).padStart(2, "0")];
    const twelve = `${hour % 12 || 12}:${rest} ${hour < 12 ? "AM" : "p.m."}`;
    expect([`${hour}:${rest}`, `${hour}.${rest}`, twelve].map(parseTimeOfDay)).toEqual([minute, minute, minute]);
  }
  expect(["9am", "12am", "12 PM", "24:00", "noon"].map(parseTimeOfDay)).toEqual([540, 0, 720, 0, 720]);
});

it("reads counts with separators and multiples, and sizes with units", () => {
  holds(fc.nat(1e9), space, (count, gap) => {
    const spellings = [count, String(count), count.toLocaleString("en"), `${count / 1000}${gap}k`];
    expect(spellings.map(parseCount)).toEqual([count, count, count, count]);
    const megabytes = count % 1e6;
    expect(parseBytes(`${megabytes}${gap}MB`)).toBe(megabytes * 2 ** 20);
  });
  expect([parseCount("1.5M"), parseBytes("4g"), parseBytes("1.5 GiB")]).toEqual([1.5e6, 2 ** 32, 1.5 * 2 ** 30]);
});

it.each([
  [parseDurationMs, ["", "m", "-5m", -1, "1h30", "1:30", "1,5h", "3 months", "1e3", true, Number.POSITIVE_INFINITY]],
  [parseCount, ["", "20.000", "1,5k", "2,00", 1.5, "1.2345k", -1, "20 tokens", "9".repeat(30)]],
  [parseTimeOfDay, ["", "6", 9, 9.35, "24:01", "9:60", "9:5", "13pm", "0am", "09:00:30"]],
  [parseBytes, ["", "GB", "4 gallons", "-1GB", "1,5GB"]],
])("does not guess at what is ambiguous or wrong (%#)", (parse, values) => {
  expect(values.filter((value) => parse(value) !== undefined)).toEqual([]);
});

it("gives a whole number or nothing for any text", () => {
  holds(fc.string({ unit: fc.constantFrom(..."0159 .,:hmskapgb") }), (text) => {
    for (const parse of [parseDurationMs, parseCount, parseBytes, parseTimeOfDay]) {
      expect(parse(text) ?? 0).toSatisfy((value) => Number.isSafeInteger(value) && value >= 0);
    }
  });
});

it("decodes the same lines from each encoding and line ending", () => {
  const line = fc.string({ unit: "grapheme" });
  holds(fc.array(line), fc.constantFrom("\n", "\r\n", "\r"), (lines, ending) => {
    const marked = `\uFEFF${lines.join(ending)}`;
    const forms = [Buffer.from(marked), Buffer.from(marked, "utf16le"), Buffer.from(marked, "utf16le").swap16()];
    for (const bytes of forms) expect(decodeText(bytes, "file")).toBe(lines.join("\n"));
  });
});

it("suggests the word behind one slip, and nothing for an unrelated word", () => {
  const words = ["timezone", "providers", "channels", "sandbox"];
  holds(fc.constantFrom(...words), fc.nat(6), fc.constantFrom("", "x", "xy"), (word, at, typo) => {
    expect(closest(word.slice(0, at) + typo + word.slice(at + 1), words)).toBe(word);
  });
  expect(closest("colour", words)).toBeUndefined();
});
