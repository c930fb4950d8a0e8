// Cuts a command's output by what its lines mean. A model pays for each of them, in every later request too.
import { stripVTControlCharacters } from "node:util";
import { clip, counted } from "#shared/base/text.js";
import { ECOSYSTEMS, RUNNERS } from "./ecosystems.js";
import type { Section } from "./sections.js";

const FORMATS = ECOSYSTEMS.flatMap(({ failures }) => failures ?? []);
const NOISE = FORMATS.flatMap(({ noise = [] }) => noise);
const PASSING = new RegExp(`^ *(${RUNNERS.flatMap(({ passing }) => passing?.source ?? []).join("|")})$`);
const TROUBLE =
  /\b(fail(s|ed|ure|ures|ing)?|error|fatal|panic(ked)?|exception|traceback|assert\w*|expected|not ok)\b|[a-z](Error|Exception)\b|[✖✕✗✘×]|:\d+:\d+: /i;
/** Stricter, since the text may be source code, which is full of those words. */
const ERROR =
  /^(\S+[:(]\d+[:,)\d]* ?[:-]? )?(fatal error|error|Error|ERROR|FAIL(ED|URE)?|not ok|panic|Traceback|[\w.]+(Error|Exception))\b(?! ?[=.]|\()|^\S+\.\w+:\d+:\d+: |^\S.{0,40}\b(ERROR|FATAL)\]? |^\s*(\d+:\d+ +error |[✖✕✗✘×] |\(fail\) )/;

const MAX_LINE_CHARS = 1000;
const MAX_FAILURES_SHOWN = 4;
const MAX_LINES_OF_A_PLACE = 8;
const MAX_NAMES_SHOWN = 15;
const LINES_AROUND = { before: 2, after: 6 };

/** As a terminal would leave it: no colour codes, and only the last state of a progress bar. */
export function withoutColour(output: string): string {
  return stripVTControlCharacters(output)
    .split(/\r*\n/)
    .map((line) => line.slice(line.trimEnd().lastIndexOf("\r") + 1))
    .join("\n");
}

const isNoise = (line: string) => line === "" || NOISE.some((noise) => noise.test(line));
const shortLine = (line: string) =>
  line.length > MAX_LINE_CHARS ? clip(line, MAX_LINE_CHARS).replaceAll("\n", " ") : line;

/**
 * What a run of tests says of its failures: their names, assertions and the repo's own frames. `otherChars` is the room
 * for all else that it printed, of which the signs of trouble come first.
 */
export function failureText(output: string, maxChars: number, otherChars = 500): string {
  const lines = withoutColour(output)
    .split("\n")
    .map((line) => shortLine(line.trimEnd()));
  const sections = apart(FORMATS.flatMap(({ sections }) => sections?.(lines) ?? []));
  const gaps = [0, ...sections.map(({ end }) => end)].map((from, index) => lines.slice(from, sections[index]?.start));
  const others = gaps.flat().filter((line) => !PASSING.test(line) && !isNoise(line));
  if (sections.every((section) => section.lines.length === 0)) return aroundErrors(others.join("\n"), maxChars);

  const told = new Set(sections.flatMap((section) => section.lines.map((line) => line.trim())));
  const untold = others.filter((line) => !told.has(line.trim()) && told.add(line.trim()));
  const fits = untold.join("\n").length <= otherChars;
  const rest = clip((fits ? untold : untold.filter((line) => TROUBLE.test(line))).join("\n"), otherChars);
  return `${describe(sections, maxChars - rest.length)}\n\n${rest}`.trim();
}

/** One runner may quote another, whose sections then lie within its own. */
function apart(sections: Section[]): Section[] {
  let end = 0;
  return sections
    .sort((a, b) => a.start - b.start)
    .filter((section) => {
      if (section.start < end) return false;
      end = section.end;
      return true;
    });
}

/** A test that loops over a table reports each case from the same line. */
function withFewAlike(lines: string[]): string[] {
  const counts = new Map<string, number>();
  return lines.flatMap((line) => {
    const place = /^\s+\S+\.\w+:\d+: /.exec(line)?.[0];
    if (!place) return line;
    const count = (counts.get(place) ?? 0) + 1;
    counts.set(place, count);
    if (count <= MAX_LINES_OF_A_PLACE) return line;
    return count === MAX_LINES_OF_A_PLACE + 1 ? `${place}[… more from this line are left out]` : [];
  });
}

/** The first few failures that differ, in full. Many failures mostly have one cause, so the others are only named. */
function describe(sections: Section[], maxChars: number): string {
  const textOf = ({ lines }: Section) =>
    withFewAlike(lines.filter((line, index) => index === 0 || !isNoise(line))).join("\n");
  const texts = [...new Set(sections.map(textOf))].filter(Boolean);
  const bodies = new Set([""]);
  const isNew = (body: string) => !bodies.has(body) && bodies.add(body);
  const distinct = texts.filter((text) => isNew(text.replace(/^.*/, "")));
  // The cases of one table fail in one place, and its first and last are the least alike.
  const places = distinct.map((text, index) => JSON.stringify(framesIn(text)).replace(/^\[\]$/, String(index)));
  const ends = new Map(places.map((place, index) => [place, index]));
  const starts = new Map([...places.entries()].reverse().map(([index, place]) => [place, index]));
  const kept = new Set([...starts.values(), ...ends.values()]);
  const shown = distinct.filter((_, index) => kept.has(index)).slice(0, MAX_FAILURES_SHOWN);
  const names = texts.filter((text) => !shown.includes(text)).map((text) => text.split("\n", 1).join().slice(0, 160));
  const more =
    names.length > MAX_NAMES_SHOWN ? [`[… and ${counted(names.length - MAX_NAMES_SHOWN, "more failure")}]`] : [];
  const list = clip([...names.slice(0, MAX_NAMES_SHOWN), ...more].join("\n"), Math.floor(maxChars / 3));
  let room = maxChars - list.length;
  const clipped = shown.map((text, index) => {
    // The first failure gets twice the share of each later one.
    const part = clip(text, Math.floor(Math.min(room, (2 * room) / (shown.length - index + 1))) - 1);
    room -= part.length + 1;
    return part;
  });
  return [...clipped, list].filter(Boolean).join("\n");
}

/** Any text that is too long keeps the lines around each error that it reports, and then its start and its end. */
export function aroundErrors(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const lines = text.split("\n").map(shortLine);
  const kept = new Set<number>();
  const gap = (count: number) => `[… ${counted(count, "line")} left out …]`;
  let room = maxChars - 2 * gap(lines.length).length;
  /** False once no more than `least` of the room would be left. */
  function keep(index: number, least: number): boolean {
    const size = kept.has(index) ? 0 : (lines[index]?.length ?? Number.POSITIVE_INFINITY) + 1;
    if (room - size < least) return false;
    kept.add(index);
    room -= size;
    return true;
  }
  for (const [index, line] of lines.entries()) {
    if (room < maxChars / 2 || !ERROR.test(line)) continue;
    if (!kept.has(index)) room -= gap(lines.length).length + 1;
    for (let near = index - LINES_AROUND.before; near <= index + LINES_AROUND.after; near++) keep(near, maxChars / 4);
  }
  const forTheEnd = room / 2;
  for (let index = 0; keep(index, forTheEnd); index++);
  for (let index = lines.length - 1; keep(index, 0); index--);
  const places = [...kept].sort((a, b) => a - b);
  const shown = places.flatMap((index, nth) => {
    const skipped = index - (places[nth - 1] ?? -1) - 1;
    return [...(skipped > 0 ? [gap(skipped)] : []), lines[index]];
  });
  return clip(shown.join("\n") || text, maxChars);
}

export interface Frame {
  /** As the trace gives it: absolute, from the repo's root, or only the path's end. */
  path: string;
  line: number;
}

const PATH_AND_LINE = /(?<![\w./@+-])(?<path>[\w./@+-]+\.\w{1,6})(?::\[?|\()(?<line>\d+)/;
const FRAMES = [...FORMATS.flatMap(({ frame }) => frame ?? []), PATH_AND_LINE];

/** The places that a trace or a compiler names, in its order. */
export function framesIn(text: string): Frame[] {
  return text.split("\n").flatMap((whole) => {
    const line = whole.slice(0, MAX_LINE_CHARS);
    const found = FRAMES.map((frame) => frame.exec(line)?.groups).find(Boolean);
    if (!found?.path) return [];
    return { path: (found.package?.replaceAll(".", "/") ?? "") + found.path, line: Number(found.line) };
  });
}
