import stringWidth from "string-width";
import { plainText } from "#shared/base/terminal-text.js";
import { paint, unpainted } from "./output.js";

type Cell = string | number | null | undefined;

const GAP = "  ";
const NARROWEST_CUT = 16;

const widthOf = (cell: string) => stringWidth(unpainted(cell));
const oneLine = (cell: Cell) => plainText(String(cell ?? "")).replace(/\s*[\t\n]\s*/g, " ");

/** Fills up to `width` terminal columns, of which a CJK character or an emoji takes two, and an accent none. */
export function padded(text: string, width: number): string {
  return text + " ".repeat(Math.max(0, width - widthOf(text)));
}

function fit(cell: string, width: number): string {
  if (widthOf(cell) <= width) return padded(cell, width);
  let start = "";
  let used = 0;
  for (const { segment } of new Intl.Segmenter().segment(unpainted(cell))) {
    used += stringWidth(segment);
    if (used >= width) break;
    start += segment;
  }
  return padded(`${start}…`, width);
}

/** Aligned columns, one line a row. On a terminal the widest columns are cut to fit; a pipe gets everything. */
export function table(headers: string[], rows: Cell[][]): string {
  const lines = [headers.map((header) => paint("dim", header.toUpperCase())), ...rows.map((row) => row.map(oneLine))];
  const widths = headers.map((_, column) =>
    lines.reduce((most, line) => Math.max(most, widthOf(line[column] ?? "")), 0),
  );
  const room = (process.stdout.columns || Number.POSITIVE_INFINITY) - GAP.length * (headers.length - 1);
  const totalAt = (cap: number) => widths.reduce((sum, width) => sum + Math.min(width, cap), 0);
  let cap = Math.min(Math.max(...widths), room);
  while (cap > NARROWEST_CUT && totalAt(cap) > room) cap -= 1;
  const fitted = widths.map((width) => Math.min(width, Math.max(cap, NARROWEST_CUT)));
  return lines
    .map((line) =>
      fitted
        .map((width, column) => fit(line[column] ?? "", width))
        .join(GAP)
        .trimEnd(),
    )
    .join("\n");
}
