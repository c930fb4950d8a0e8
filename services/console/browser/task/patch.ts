import parseDiff from "parse-diff";

interface PatchLine {
  kind: "added" | "removed" | "context" | "hunk" | "remark";
  text: string;
  oldNumber?: number;
  newNumber?: number;
}

export interface PatchFile {
  path: string;
  lines: PatchLine[];
  added: number;
  removed: number;
}

const FILE_START = "diff --git ";
const NOT_WORTH_SHOWING = /^(index |--- |\+\+\+ |$)/;

/** Reads git's patch format. Every line of a hunk starts with a mark, so no content can pose as a file's start. */
export function parsePatch(patch: string): PatchFile[] {
  return patch
    .split(/\n(?=diff --git )/)
    .filter((section) => section.startsWith(FILE_START))
    .map(parseFile);
}

function parseFile(section: string): PatchFile {
  const [start = "", ...rest] = section.replace(/(?<=\nGIT binary patch)\n.*|\n$/s, "").split("\n");
  const [{ chunks = [], additions = 0, deletions = 0 } = {}] = parseDiff([start, ...rest].join("\n"));
  const body = chunks.flatMap(({ content, changes }): PatchLine[] => [
    { kind: "hunk", text: content },
    ...changes.map(lineOf),
  ]);
  const header = rest.slice(0, chunks[0] ? rest.indexOf(chunks[0].content) : undefined);
  // The parser trusts each hunk's counts, which are wrong in a patch that was clipped. No line may be hidden for that.
  const isWhole = header.length + body.length === rest.length;
  const remarks = isWhole ? header.filter((line) => !NOT_WORTH_SHOWING.test(line)) : rest;
  const lines = [...remarks.map((text): PatchLine => ({ kind: "remark", text })), ...(isWhole ? body : [])];
  return { path: pathIn(start), lines, added: additions, removed: deletions };
}

function lineOf(change: parseDiff.Change): PatchLine {
  if (!/^[-+ ]/.test(change.content)) return { kind: "remark", text: change.content };
  const text = change.content.slice(1);
  if (change.type === "add") return { kind: "added", text, newNumber: change.ln };
  if (change.type === "del") return { kind: "removed", text, oldNumber: change.ln };
  return { kind: "context", text, oldNumber: change.ln1, newNumber: change.ln2 };
}

/** The header names the path twice, and is shown whole where the two differ. The parser would trim odd names. */
function pathIn(header: string): string {
  const names = header.slice(FILE_START.length);
  const middle = (names.length - 1) / 2;
  const [before, after] = [names.slice(0, middle), names.slice(middle + 1)].map((name) =>
    name.replace(/^("?)[ab]\//, "$1"),
  );
  return after && before === after ? after : names;
}
