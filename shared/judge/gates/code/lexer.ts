export type Language = "javascript" | "python" | "rust" | "go" | "shell" | "ruby" | "curly";

const EXTENSIONS: [Language, RegExp][] = [
  ["javascript", /\.([cm]?[jt]sx?|vue|svelte)$/],
  ["python", /\.pyi?$/],
  ["rust", /\.rs$/],
  ["go", /\.go$/],
  ["shell", /\.(sh|bash|bats|zsh)$/],
  ["ruby", /\.(rb|exs?|pl|pm|t)$/],
  ["curly", /\.(c|h|cc|cpp|hpp|cxx|java|kts?|scala|cs|swift|php|dart|zig)$/],
];

export function languageOf(path: string, text = ""): Language | undefined {
  const byName = EXTENSIONS.find(([, pattern]) => pattern.test(path))?.[0];
  if (byName || !text.startsWith("#!")) return byName;
  const shebang = text.slice(0, 100).split("\n")[0] ?? "";
  return shebang.includes("node") ? "javascript" : shebang.includes("python") ? "python" : "shell";
}

// Each token runs to its end or to the text's, so that no input makes the scan start over.
const SLASH_COMMENT = String.raw`\/\/[^\n]*|\/\*[^]*?(?:\*\/|$)`;
const HASH_COMMENT = String.raw`(?<![^\s;])#[^\n]*`;
const QUOTED = String.raw`"(?:\\[^]|[^"\\\n])*"?|'(?:\\[^]|[^'\\\n])*'?`;
const TEMPLATE = String.raw`\x60(?:\\[^]|[^\x60\\])*\x60?`;
const REGEX = String.raw`(?<=[(,=:!&|?] ?)\/(?:\\.|\[[^\]\n]{0,200}\]|[^/\\\n[]){1,400}\/`;
const RUST_STRING = String.raw`\bb?r(#*)"[^]*?(?:"\2|$)|"(?:\\[^]|[^"\\])*"?|'(?:\\.|[^'\\])'`;

const tokens = (comment: string, literal: string) => new RegExp(`(${comment})|${literal}`, "g");

const TOKENS: Record<Language, RegExp> = {
  javascript: tokens(SLASH_COMMENT, `${QUOTED}|${TEMPLATE}|${REGEX}`),
  python: tokens("#[^\\n]*", `"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|${QUOTED}`),
  rust: tokens(SLASH_COMMENT, RUST_STRING),
  go: tokens(SLASH_COMMENT, `${QUOTED}|\\x60[^\\x60]*\\x60?`),
  shell: tokens(HASH_COMMENT, QUOTED),
  ruby: tokens(HASH_COMMENT, QUOTED),
  curly: tokens(SLASH_COMMENT, `"""[^]*?(?:"""|$)|${QUOTED}`),
};

/** Two views of a file, each with the file's own offsets. */
export interface Lexed {
  /** Comments are blank. */
  text: string;
  /** The insides of strings are filled in as well, line breaks too, so only code has any shape. */
  code: string;
}

export function lex(source: string, language: Language): Lexed {
  const blank = (token: string) => token.replace(/[^\n]/g, " ");
  const fill = (token: string) => `"${"\u00b7".repeat(token.length - 1)}`;
  const pattern = TOKENS[language];
  return {
    text: source.replace(pattern, (token, comment) => (comment ? blank(token) : token)),
    code: source.replace(pattern, (token, comment) => (comment ? blank(token) : fill(token))),
  };
}
