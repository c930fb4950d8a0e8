import type { Warning } from "#shared/domain/verdict.js";
import type { Language } from "#shared/ecosystems/ecosystem.js";
import { parse, type Syntax } from "../code/syntax.js";
import type { ChangedFile } from "../files/changed-files.js";

export interface Suspicion extends Warning {
  /** It needs a person's approval. */
  isSure?: boolean;
}

/** A piece of code, and those that hold it, the innermost first. */
export interface Placed {
  node: Syntax;
  above: Syntax[];
}

/** One changed source file, without the tests inside it. */
export interface AddedCode {
  file: ChangedFile;
  language: Language;
  /** The pieces of the file as it was. */
  old: Placed[];
  /** The pieces that start on a new line. One that only moved or was indented anew is not new. */
  added: Placed[];
  all: Placed[];
  /** Such as "src/sum.js:3". */
  placeOf(node: Syntax): string;
}

export function piecesOf(
  node: Syntax,
  isLeftOut: (node: Syntax) => boolean = () => false,
  above: Syntax[] = [],
): Placed[] {
  const inner = [node, ...above];
  return node.children.flatMap((child) =>
    isLeftOut(child) ? [] : [{ node: child, above: inner }, ...piecesOf(child, isLeftOut, inner)],
  );
}

export async function readAddedCode(files: ChangedFile[]): Promise<AddedCode[]> {
  const sources = files.filter(({ role, isOversized }) => role === "source" && !isOversized);
  const removed = new Set(
    sources.flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.removed.map((line) => line.trim()))),
  );
  const read: AddedCode[] = [];
  for (const file of sources) {
    const { language, after, hunks, path } = file;
    if (!language || file.status === "deleted" || /\.d\.[cm]?ts$|\.pyi$|^(examples?|bench\w*|docs?|fuzz)\//.test(path))
      continue;
    const isNew = new Set(
      hunks.flatMap(({ added, newStart }) =>
        added.flatMap((line, index) => (removed.has(line.trim()) ? [] : newStart + index)),
      ),
    );
    const lineAt = lineFinder(after);
    const isTest = ({ type, text }: Syntax) =>
      /definition|statement/.test(type) && language.inlineTests?.test(text) === true;
    const all = piecesOf(await parse(after, language), isTest);
    read.push({
      file,
      language,
      old: piecesOf(await parse(file.before, language), isTest),
      added: all.filter(({ node }) => isNew.has(lineAt(node.start))),
      all,
      placeOf: ({ start }) => `${path}:${lineAt(start)}`,
    });
  }
  return read;
}

function lineFinder(text: string): (offset: number) => number {
  const lines = new Uint32Array(text.length + 1);
  for (let at = 0, line = 1; at <= text.length; at++) {
    lines[at] = line;
    if (text[at] === "\n") line++;
  }
  return (offset) => lines[offset] ?? 0;
}
