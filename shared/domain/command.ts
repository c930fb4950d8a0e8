import { Problem, quoted } from "#shared/base/problem.js";

const ASSIGNMENT = /^[A-Za-z_]\w*=/;

/** Splits a command that runs without a shell. Quotes and backslashes work; other shell syntax is a Problem. */
export function toArgv(command: string): [string, ...string[]] {
  const { commands, syntax, unclosedQuote } = readShell(command.trim());
  if (unclosedQuote) throw new Problem(`${quoted(command)} has a quote that is never closed.`, "Close or escape it.");
  const [program, ...args] = commands[0] ?? [];
  const found = syntax ?? ASSIGNMENT.exec(command.trim())?.[0];
  if (found !== undefined) {
    throw new Problem(
      `${quoted(found)} is shell syntax, and this command runs without a shell.`,
      'Use type = "shell", or put it in single quotes to pass it as it is.',
    );
  }
  if (!program) throw new Problem("The command is empty.", "Name a program to run.");
  return [program, ...args];
}

/** Quoted, so that a shell reads it as one word. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** The same, with quotes only where they are needed. */
export function plainWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : shellWord(text);
}

/** Fills `test_one`. The name is one shell word, whether or not the template has quotes around `{name}`. */
export function testOneCommand(template: string, name: string): string {
  const word = shellWord(name);
  const fill = (text: string, quote: string) => text.split("{name}").join(quote + word + quote);
  return template.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"|\{name\}/g, (part) =>
    fill(part, /^["']/.exec(part)?.[0] ?? ""),
  );
}

const KEYWORDS = new Set(["!", "{", "if", "then", "elif", "else", "while", "until", "do"]);
const WRAPPERS = new Set("busybox command env exec nice nohup setsid stdbuf time timeout xargs".split(" "));
const SHELLS = new Set(["sh", "bash", "dash", "zsh", "ksh"]);
const MAX_NESTING = 8;

/**
 * The first entry of `forbid` that the command line would run, if any. An entry is a program ("mkfs", which covers
 * mkfs.ext4 too) or a program with its first arguments ("git push"). This is a guard rail that goes by names only:
 * the sandbox is the boundary.
 */
export function forbiddenIn(command: string, forbid: readonly string[]): string | undefined {
  const calls = callsIn(command, 0);
  return forbid.find((entry) => {
    const [name = "", ...args] = entry.trim().split(/\s+/);
    return calls.some(
      ([program = "", ...given]) =>
        `${baseName(program)}.`.startsWith(`${baseName(name)}.`) && args.every((arg, index) => given[index] === arg),
    );
  });
}

function callsIn(line: string, nesting: number): string[][] {
  return readShell(line).commands.flatMap((words) => callsOf(words, nesting));
}

/** The command itself, and whatever it starts by name: `env X=1 a`, `sh -c "a"`, `find -exec a`. */
function callsOf(words: string[], nesting: number): string[][] {
  const call = fromFirst(words, (word) => !KEYWORDS.has(word) && !ASSIGNMENT.test(word));
  const [program, ...args] = call;
  if (program === undefined) return [];
  if (nesting >= MAX_NESTING) return [call];
  const name = baseName(program);
  // `command -v sudo` only asks whether it is installed.
  if (name === "command" && /^-[vV]$/.test(args[0] ?? "")) return [call];
  if (WRAPPERS.has(name)) {
    const inner = fromFirst(args, (word) => !/^(-|\d|\{\}$|[A-Z_]+$)/.test(word));
    return [call, ...callsOf(inner, nesting + 1)];
  }
  if (name === "find") {
    const inner = fromFirst(args, (word) => /^-(exec|ok)(dir)?$/.test(word)).slice(1);
    return [call, ...callsOf(inner, nesting + 1)];
  }
  if (name === "eval") return [call, ...callsIn(args.join(" "), nesting + 1)];
  const script = SHELLS.has(name) ? fromFirst(args, (word) => /^-[a-z]+$/.test(word) && word.includes("c"))[1] : "";
  return script ? [call, ...callsIn(script, nesting + 1)] : [call];
}

function fromFirst(words: string[], test: (word: string) => boolean): string[] {
  const start = words.findIndex(test);
  return start === -1 ? [] : words.slice(start);
}

function baseName(program: string): string {
  return program.slice(program.lastIndexOf("/") + 1);
}

/** What a shell would make of a command line, as far as can be told without running it. */
export interface ShellReading {
  /** Each simple command as its unquoted words, those inside `$(…)` and backticks too. Redirections are left out. */
  commands: string[][];
  /** The first thing that only a shell can do, as it was written. */
  syntax: string | undefined;
  unclosedQuote: boolean;
}

// shell-quote is not enough here: it takes a new line for a space, and sees no backticks or here-documents.
const TOKEN = new RegExp(
  [
    String.raw`(?<continuation>\\\n)`,
    String.raw`\\(?<escaped>[^])`,
    "'(?<single>[^']*)'",
    String.raw`"(?<double>[^"\\]*(?:\\[^][^"\\]*)*)"`,
    String.raw`<<-?[ \t]*(?<heredoc>'\w+'|"\w+"|\\?[A-Za-z_]\w*)`,
    "(?<redirect>&?[<>]{1,3}[&|]?)",
    String.raw`(?<separator>&&|\|\||\$\(|[;&|()\n\x60])`,
    String.raw`(?<space>[ \t\r]+)`,
    "(?<plain>[^])",
  ].join("|"),
  "y",
);

function readShell(line: string, nesting = 0): ShellReading {
  const reading: ShellReading = { commands: [], syntax: undefined, unclosedQuote: false };
  const heredocs: string[] = [];
  let words: string[] = [];
  let word: string | undefined;
  let redirected = false;

  function endWord() {
    if (word === undefined) return;
    if (!redirected) words.push(word);
    word = undefined;
    redirected = false;
  }
  function endCommand() {
    endWord();
    if (words.length > 0) reading.commands.push(words);
    words = [];
    redirected = false;
  }

  for (let at = 0; at < line.length; ) {
    TOKEN.lastIndex = at;
    const token = TOKEN.exec(line);
    const { escaped, single, double, heredoc, redirect, separator, space, plain } = token?.groups ?? {};
    at += token?.[0].length ?? 1;
    if (space) endWord();
    else if (separator) {
      reading.syntax ??= separator;
      endCommand();
      if (separator === "\n") for (const mark of heredocs.splice(0)) at = endOfHeredoc(line, at, mark);
    } else if (heredoc) {
      reading.syntax ??= "<<";
      heredocs.push(heredoc.replace(/\W/g, ""));
    } else if (redirect) {
      reading.syntax ??= redirect;
      if (/^\d$/.test(word ?? "")) word = undefined;
      endWord();
      redirected = true;
    } else if (double !== undefined) {
      const live = double.replace(/\\./gs, "");
      reading.syntax ??= /\$[\w{(?@*#!$]\w*|`/.exec(live)?.[0];
      if (nesting < MAX_NESTING) {
        for (const [, inner, ticked] of live.matchAll(/\$\(([^)]*)|`([^`]*)`/g)) {
          for (const command of readShell(inner ?? ticked ?? "", nesting + 1).commands) reading.commands.push(command);
        }
      }
      word = (word ?? "") + double.replace(/\\\n|\\([$`"\\])/g, "$1");
    } else if (plain === "#" && word === undefined) {
      reading.syntax ??= plain;
      at = endOfLine(line, at);
    } else if (plain) {
      if (plain === "'" || plain === '"') reading.unclosedQuote = true;
      if (plain === "*" || (plain === "~" && word === undefined)) reading.syntax ??= plain;
      if (plain === "$") reading.syntax ??= /^\$[\w{?@*#!$']\w*/.exec(line.slice(at - 1, at + 40))?.[0];
      word = (word ?? "") + plain;
    } else if ((escaped ?? single) !== undefined) word = (word ?? "") + (escaped ?? single);
  }
  endCommand();
  return reading;
}

function endOfLine(text: string, from: number): number {
  const end = text.indexOf("\n", from);
  return end === -1 ? text.length : end;
}

function endOfHeredoc(text: string, from: number, mark: string): number {
  for (let start = from; start < text.length; ) {
    const end = endOfLine(text, start);
    if (text.slice(start, end).trim() === mark) return end;
    start = end + 1;
  }
  return text.length;
}
