import { type Language, lex } from "./lexer.js";

/** A statement with all that is indented under it. One outline serves every language, as formatted code is indented. */
export interface Block {
  /** Decorators and attributes above it. */
  decorators: Block[];
  /** The first line, without comments. */
  head: string;
  children: Block[];
  /** The line that closes it, if any. */
  foot: string;
  /** All of it, decorators too, without comments or layout. */
  text: string;
  /** The statement alone, with strings filled in. */
  code: string;
  /** Offsets in the file. */
  start: number;
  end: number;
}

interface Line {
  indent: number;
  text: string;
  code: string;
  start: number;
  end: number;
}

const MAX_DEPTH = 40;
/** Any kind of space indents, or a byte-order mark or a non-breaking space would hide its line. */
const LINE = /^\ufeff?([^\S\r\n\u2028\u2029]*)\S.*$/gm;
const CLOSER = /^([)\]}]|(fi|done|esac|end)\b)/;
const DECORATOR = /^(@(?!test )|#\[.*\]$|#\[[^\]]*$)/;

export function outline(source: string, language: Language): Block[] {
  const { text, code } = lex(source, language);
  const lines = [...code.matchAll(LINE)].map(({ 0: whole, 1: indent = "", index }) => ({
    indent: indent.length,
    text: text.slice(index, index + whole.length).trim(),
    code: whole.trim(),
    start: index,
    end: index + whole.length,
  }));
  return group(lines, 0);
}

function group(lines: Line[], depth: number): Block[] {
  const blocks: Block[] = [];
  let decorators: Block[] = [];
  for (let start = 0, end = 0; start < lines.length; start = end) {
    end = endOfStatement(lines, start);
    const own = lines.slice(start, end);
    const [first, last] = [own[0], own.at(-1)];
    if (!first || !last) break;
    const hasFoot = last !== first && last.indent === first.indent;
    const decorates = DECORATOR.test(first.code) && end < lines.length;
    const above = decorates ? [] : decorators;
    const block = {
      decorators: above,
      head: first.text,
      children: depth < MAX_DEPTH ? group(own.slice(1, hasFoot ? -1 : undefined), depth + 1) : [],
      foot: hasFoot ? last.text : "",
      text: [...above, ...own].map(({ text }) => text).join("\n"),
      code: own.map(({ code }) => code).join("\n"),
      start: (above[0] ?? first).start,
      end: last.end,
    };
    (decorates ? decorators : blocks).push(block);
    if (!decorates) decorators = [];
  }
  return blocks;
}

function endOfStatement(lines: Line[], first: number): number {
  const indent = lines[first]?.indent ?? 0;
  for (let end = first + 1; ; end++) {
    const line = lines[end];
    if (!line || line.indent < indent) return end;
    if (line.indent === indent && !CLOSER.test(line.code) && line.code !== "{") return end;
  }
}
