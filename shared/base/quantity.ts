// Quantities as people type them. Each parser gives undefined for what it cannot read, and for what could be read in
// two ways, such as "1,500 s". Signs and exponents are not part of any of them.

const MAX_LENGTH = 64;

const TIME_UNITS: [RegExp, number][] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|wks?|weeks?)$/, 604_800_000],
];

/** `"90s"`, `"10 min"`, `"1h30m"`, `"1.5 hours"`, `"7d"` or a number of seconds. */
export function parseDurationMs(value: unknown): number | undefined {
  const text = spelling(value);
  if (/^\d+(\.\d+)?$/.test(text)) return whole(Number(text) * 1000);
  if (!/^(\d+(\.\d+)? ?[a-z]+(,? (and )?)?)+$/.test(text)) return undefined;
  let totalMs = 0;
  for (const [, amount, unit = ""] of text.matchAll(/([\d.]+) ?([a-z]+)/g)) {
    totalMs += Number(amount) * (TIME_UNITS.find(([names]) => names.test(unit))?.[1] ?? Number.NaN);
  }
  return whole(totalMs);
}

const MULTIPLES = new Map([
  ["k", 1e3],
  ["m", 1e6],
  ["million", 1e6],
  ["b", 1e9],
]);

/** A whole number: `20000`, `"20,000"`, `"20 000"`, `"20k"` or `"1.5M"`. */
export function parseCount(value: unknown): number | undefined {
  const text = spelling(value);
  if (/^(\d+|[1-9]\d{0,2}([, _']\d{3})+)$/.test(text)) return whole(Number(text.replace(/\D/g, "")));
  const [, amount, suffix = ""] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(text) ?? [];
  const count = Number(amount) * (MULTIPLES.get(suffix) ?? Number.NaN);
  return Math.abs(count - Math.round(count)) < 1e-3 ? whole(count) : undefined;
}

/** `"4GB"`, `"512 MiB"`, `"4g"` or a number of bytes. Units are powers of 1024, as memory is sold. */
export function parseBytes(value: unknown): number | undefined {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/.exec(spelling(value)) ?? [];
  return whole(Number(amount) * 1024 ** (unit ? "kmgt".indexOf(unit) + 1 : 0));
}

/** Minutes after midnight, from `"09:00"`, `"9:00"`, `"9.30"`, `"9am"`, `"9:30 p.m."`, `"noon"` or `"24:00"`. */
export function parseTimeOfDay(value: unknown): number | undefined {
  const text = spelling(value);
  if (text === "midnight" || text === "24:00") return 0;
  if (text === "noon") return 720;
  const [, hours, minutes, half] = /^(\d\d?)(?:[:.h]([0-5]\d)(?::00(?:\.0+)?)?)? ?(?:([ap])\.?m\.?)?$/.exec(text) ?? [];
  // A bare "6" could be morning or evening, and the number 9.30 has lost its last digit.
  if (typeof value !== "string" || hours === undefined || (minutes ?? half) === undefined) return undefined;
  const hour = Number(hours);
  if (half ? hour < 1 || hour > 12 : hour > 23) return undefined;
  return (half ? (hour % 12) + (half === "p" ? 12 : 0) : hour) * 60 + Number(minutes ?? 0);
}

function spelling(value: unknown): string {
  if (typeof value === "number") return String(value);
  if (typeof value !== "string") return "";
  const text = value.trim();
  return text.length > MAX_LENGTH ? "" : text.toLowerCase().replace(/\s+/g, " ");
}

function whole(amount: number): number | undefined {
  return Number.isSafeInteger(Math.round(amount)) ? Math.round(amount) : undefined;
}
