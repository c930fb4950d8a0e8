import { type Language, lex } from "./lexer.js";

/** A statement with all that is indented under it. One outline serves every language, as formatted code is indented. */
export interface Block {
  /** Decorators, attributes and the first line, without comments. */
  head: string;
  children: Block[];
  /** The line that closes it, if any. */
  foot: string;
  /** All of it, without comments or layout. */
  text: string;
  /** Likewise, with strings filled in. */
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
const CLOSER = /^([)\]}]|(fi|done|esac|end)\b)/;
const DECORATOR = /^(@|#\[.*\]$|#\[[^\]]*$)/;

export function outline(source: string, language: Language): Block[] {
  const { text, code } = lex(source, language);
  const lines = [...code.matchAll(/^([ \t]*)\S.*$/gm)].map(({ 0: whole, 1: indent = "", index }) => ({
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
  for (let start = 0; start < lines.length; ) {
    let first = start;
    let end = endOfStatement(lines, first);
    while (DECORATOR.test(lines[first]?.code ?? "") && end < lines.length) {
      first = end;
      end = endOfStatement(lines, first);
    }
    const own = lines.slice(start, end);
    const last = lines[end - 1];
    const hasFoot = end - 1 > first && last?.indent === lines[first]?.indent;
    const join = (some: Line[], view: "text" | "code") => some.map((line) => line[view]).join("\n");
    blocks.push({
      head: join(lines.slice(start, first + 1), "text"),
      children: depth < MAX_DEPTH ? group(lines.slice(first + 1, hasFoot ? end - 1 : end), depth + 1) : [],
      foot: hasFoot ? (last?.text ?? "") : "",
      text: join(own, "text"),
      code: join(own, "code"),
      start: own[0]?.start ?? 0,
      end: last?.end ?? 0,
    });
    start = end;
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
