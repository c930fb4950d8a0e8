/** What a runner says of one failure: the lines from `start` up to `end`, less those that add nothing, which may be all. */
export interface Section {
  start: number;
  end: number;
  lines: string[];
}

/** Each section runs from a line that `starts` it up to one that `ends` it, or that starts another. */
export function sectionsIn(lines: string[], starts: RegExp, ends: RegExp, from = 0): Section[] {
  const sections: Section[] = [];
  let open: Section | undefined;
  for (const [index, line] of lines.entries()) {
    if (index < from) continue;
    if (starts.test(line)) {
      open = { start: index, end: index, lines: [] };
      sections.push(open);
    } else if (ends.test(line)) open = undefined;
    if (!open) continue;
    open.lines.push(line);
    open.end = index + 1;
  }
  return sections;
}
