// A row is `{ name, unit, figure, baseline?, target? }`. A target has its `text`, and `holds(figure, baseline)`.
// A row without one explains the figure above it.
export const HEADERS = ["figure", "measured", "baseline", "ratio", "target", "result"];

export const atMostTimes = (times) => ({ text: `≤ ${times}×`, holds: (figure, base) => figure <= times * base });
export const atLeastTimes = (times) => ({ text: `≥ ${times}×`, holds: (figure, base) => figure >= times * base });
export const atMost = (limit) => ({ text: `≤ ${limit}`, holds: (figure) => figure <= limit });

/** An estimate: no provider's tokenizer is at hand. */
export const tokensIn = (text) => Math.ceil(text.length / 4);

const shown = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });

export function cellsOf({ name, unit, figure, baseline, target }) {
  const compared = baseline === undefined ? ["", ""] : [`${shown(baseline)} ${unit}`, `${shown(figure / baseline)}×`];
  const verdict = target ? [target.text, target.holds(figure, baseline) ? "met" : "MISSED"] : [];
  return [name, `${shown(figure)} ${unit}`, ...compared, ...verdict];
}
