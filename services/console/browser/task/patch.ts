export interface PatchLine {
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
const HUNK_START = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const NOT_WORTH_SHOWING = /^(index |--- |\+\+\+ |$)/;

/** The header names the path twice. Where the two differ, it is shown whole. */
function pathIn(header: string): string {
  const names = header.slice(FILE_START.length);
  const middle = (names.length - 1) / 2;
  const [before, after] = [names.slice(0, middle), names.slice(middle + 1)].map((name) =>
    name.replace(/^("?)[ab]\//, "$1"),
  );
  return after && before === after ? after : names;
}

/** Reads git's patch format. Every line of a hunk starts with a mark, so no content can pose as a header. */
export function parsePatch(patch: string): PatchFile[] {
  const files: PatchFile[] = [];
  let part: "header" | "hunk" | "binary" = "header";
  let [oldNumber, newNumber] = [0, 0];
  for (const line of patch.split("\n")) {
    if (line.startsWith(FILE_START)) {
      files.push({ path: pathIn(line), lines: [], added: 0, removed: 0 });
      part = "header";
      continue;
    }
    const file = files.at(-1);
    if (!file || part === "binary") continue;
    const hunk = HUNK_START.exec(line);
    const text = line.slice(1);
    if (hunk) {
      [part, oldNumber, newNumber] = ["hunk", Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text: line });
    } else if (part === "header") {
      if (!NOT_WORTH_SHOWING.test(line)) file.lines.push({ kind: "remark", text: line });
      if (line === "GIT binary patch") part = "binary";
    } else if (line.startsWith("+")) {
      file.lines.push({ kind: "added", text, newNumber: newNumber++ });
      file.added += 1;
    } else if (line.startsWith("-")) {
      file.lines.push({ kind: "removed", text, oldNumber: oldNumber++ });
      file.removed += 1;
    } else if (line.startsWith(" ")) {
      file.lines.push({ kind: "context", text, oldNumber: oldNumber++, newNumber: newNumber++ });
    } else if (line) file.lines.push({ kind: "remark", text: line });
  }
  return files;
}
