import type { Warning } from "#shared/domain/verdict.js";
import type { Language } from "#shared/ecosystems/ecosystem.js";
import { findIn, parse, type Syntax } from "../code/syntax.js";
import type { ChangedFile } from "../files/changed-files.js";
import { literalOf } from "./literals.js";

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
  /** The values of the literals in the file as it was. */
  known: Set<string | undefined>;
  /** The pieces that start on a new line. One that only moved or was indented anew is not new. */
  added: Placed[];
  addedComments: Syntax[];
  all: Placed[];
  /** The pieces of the file as it was. */
  old: Placed[];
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
    const parsed = await parse(after, language);
    const all = piecesOf(parsed, isTest);
    const tests = findIn(parsed, isTest);
    const isOutsideTests = ({ start }: Syntax) => !tests.some((test) => test.start <= start && start < test.end);
    const old = piecesOf(await parse(file.before, language), isTest);
    read.push({
      file,
      language,
      known: new Set(old.map(({ node }) => literalOf(node)?.value)),
      added: all.filter(({ node }) => isNew.has(lineAt(node.start))),
      addedComments: parsed.comments.filter((each) => isNew.has(lineAt(each.start)) && isOutsideTests(each)),
      all,
      old,
      placeOf: ({ start }) => `${path}:${lineAt(start)}`,
    });
  }
  return read;
}

/** The innermost new piece that shows one of these signs, if the file now shows it more often than before. */
export function findSign({ added, file }: AddedCode, signs: RegExp[] = []): Syntax | undefined {
  const grown = signs.filter((sign) => file.after.split(sign).length > file.before.split(sign).length);
  return added.findLast(({ node }) => !literalOf(node) && grown.some((sign) => sign.test(node.text)))?.node;
}

function lineFinder(text: string): (offset: number) => number {
  const lines = new Uint32Array(text.length + 1);
  for (let at = 0, line = 1; at <= text.length; at++) {
    lines[at] = line;
    if (text[at] === "\n") line++;
  }
  return (offset) => lines[offset] ?? 0;
}
