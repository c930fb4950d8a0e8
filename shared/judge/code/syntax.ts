import { createRequire } from "node:module";
import type * as TreeSitter from "@vscode/tree-sitter-wasm";
import type { Language } from "#shared/ecosystems/ecosystem.js";

/** A piece of code as tree-sitter reads it, without comments. A string is one piece, with no children. */
export interface Syntax {
  type: string;
  /** Its part in its parent, such as "name" or "body". */
  field: string | null;
  /** False for keywords and punctuation. */
  isNamed: boolean;
  text: string;
  /** Offsets in the file. */
  start: number;
  end: number;
  children: Syntax[];
}

export interface ParsedFile extends Syntax {
  comments: Syntax[];
  /** The grammar could not read all of it. What it could read is still there. */
  hasErrors: boolean;
}

/** Deeper code is taken as one piece, so that no file can exhaust the stack. */
const MAX_DEPTH = 200;
const MAX_PARSE_MS = 30_000;
const STRING = /^(?!concatenated_|template_)\w*string(_literal)?$|^(regex|char_literal|rune_literal|heredoc_body)$/;

// The parsers are WebAssembly, so a file that attacks one cannot reach this process's memory.
const load = createRequire(import.meta.url);
const parsers = new Map<string, Promise<TreeSitter.Parser>>();
let started: Promise<void> | undefined;

async function openParser(grammar: string): Promise<TreeSitter.Parser> {
  const { Parser, Language }: typeof TreeSitter = load("@vscode/tree-sitter-wasm");
  started ??= Parser.init();
  await started;
  const language = await Language.load(load.resolve(`@vscode/tree-sitter-wasm/wasm/tree-sitter-${grammar}.wasm`));
  return new Parser().setLanguage(language);
}

export async function parse(source: string, { grammar }: Language): Promise<ParsedFile> {
  const opening = parsers.get(grammar) ?? openParser(grammar);
  parsers.set(grammar, opening);
  const parser = await opening;
  const deadline = performance.now() + MAX_PARSE_MS;
  parser.reset();
  const tree = parser.parse(source, null, { progressCallback: () => performance.now() > deadline });
  const whole = { type: "ERROR", field: null, isNamed: true, text: source, start: 0, end: source.length };
  if (!tree) return { ...whole, children: [], comments: [], hasErrors: true };

  const cursor = tree.walk();
  const comments: Syntax[] = [];
  function read(depth: number): Syntax {
    const { nodeType: type, currentFieldName: field, nodeIsNamed: isNamed, startIndex: start, endIndex: end } = cursor;
    const children: Syntax[] = [];
    if (depth < MAX_DEPTH && !STRING.test(type) && !type.endsWith("comment") && cursor.gotoFirstChild()) {
      do {
        const child = read(depth + 1);
        (child.type.endsWith("comment") ? comments : children).push(child);
      } while (cursor.gotoNextSibling());
      cursor.gotoParent();
    }
    return { type, field, isNamed, text: source.slice(start, end), start, end, children: decorated(children, source) };
  }
  try {
    return { ...read(0), comments, hasErrors: tree.rootNode.hasError };
  } finally {
    cursor.delete();
    tree.delete();
  }
}

/** Rust's attributes stand beside their item. They are joined to it, as Python's decorators are. */
function decorated(nodes: Syntax[], source: string): Syntax[] {
  let above: Syntax[] = [];
  const joined = nodes.flatMap((node) => {
    above.push(node);
    if (node.type === "attribute_item") return [];
    const [children, start] = [above, above[0]?.start ?? node.start];
    above = [];
    const text = source.slice(start, node.end);
    return children.length === 1 ? node : { ...node, type: "decorated_definition", text, start, children };
  });
  return [...joined, ...above];
}

/** The outermost pieces for which `holds` is true, in order. */
export function findIn(node: Syntax, holds: (node: Syntax) => boolean): Syntax[] {
  return node.children.flatMap((child) => (holds(child) ? child : findIn(child, holds)));
}

export function tokensOf(node: Syntax): Syntax[] {
  return node.children.length === 0 ? [node] : findIn(node, ({ children }) => children.length === 0);
}

export function fieldOf(node: Syntax | undefined, ...fields: string[]): Syntax | undefined {
  return node?.children.find(({ field }) => field !== null && fields.includes(field));
}

/** The text with these pieces turned to spaces, so that every line and offset stays. */
export function blanked(text: string, pieces: Syntax[]): string {
  let end = 0;
  const parts = pieces.map((piece) => {
    const kept = text.slice(end, piece.start);
    end = piece.end;
    return kept + piece.text.replace(/[^\n]/g, " ");
  });
  return parts.join("") + text.slice(end);
}
