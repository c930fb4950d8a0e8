/** What a shell would make of a command line, as far as can be told without running it. */
export interface ShellReading {
  /** Each simple command as its unquoted words, those inside `$(…)` and backticks too. Redirections are left out. */
  commands: string[][];
  /** The first thing that only a shell can do, as it was written. */
  syntax: string | undefined;
  unclosedQuote: boolean;
}

const MAX_NESTING = 8;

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

export function readShell(line: string, nesting = 0): ShellReading {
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
