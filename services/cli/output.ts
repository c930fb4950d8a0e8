import type { Command } from "commander";
import { plainText, type Style, styled, wantsColour } from "#shared/base/terminal-text.js";

const ESCAPE = "\u001b";
/**
 * Stands for the escape character in our own colours until they are written. Outside text cannot know it, so
 * everything is stripped of control characters at the last moment, and no command has to remember to.
 */
const OWN_ESCAPE = `\ue000${Math.random().toString(36).slice(2)}\ue001`;
const OWN_STYLES = new RegExp(`${OWN_ESCAPE}\\[\\d+m`, "g");

let isJsonMode = false;
let hasPrintedJson = false;
let isProgressShown = false;

export function useJsonOutput(): void {
  isJsonMode = true;
}

export function isJsonOutput(): boolean {
  return isJsonMode;
}

/** Colours text if it is going to a terminal. */
export function paint(style: Style, text: string): string {
  return wantsColour(process.stdout) && !isJsonMode ? styled(style, text).replaceAll(ESCAPE, OWN_ESCAPE) : text;
}

export const bold = (text: string) => paint("bold", text);

/** The text without the colours that `paint` gave it. */
export function unpainted(text: string): string {
  return text.replace(OWN_STYLES, "");
}

function writeLine(stream: NodeJS.WriteStream, text: string): void {
  showProgress("");
  const safe = plainText(stream.isTTY ? text : unpainted(text)).replaceAll(OWN_ESCAPE, ESCAPE);
  stream.write(safe.endsWith("\n") ? safe : `${safe}\n`);
}

/** A command's result: `value` under `--json`, and otherwise what `render` makes of it. */
export function print<T>(value: T, render: (value: T) => string): void {
  if (isJsonMode) printJson(value);
  else writeLine(process.stdout, render(value));
}

/** Ends a command that could not finish. A person reads `text`. */
export function printFailure(error: string, text = error): void {
  print({ v: 1, error, exit_code: EXIT.failed }, () => text);
  process.exitCode = EXIT.failed;
}

function printJson(value: unknown): void {
  if (hasPrintedJson) return;
  hasPrintedJson = true;
  // JSON leaves these raw, and some terminals obey them.
  const escaped = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  process.stdout.write(`${JSON.stringify(value ?? null, null, 2).replace(/[\u007f-\u009f]/g, escaped)}\n`);
}

/** A line for a person along the way. Under `--json` it goes to standard error. */
export function say(text: string): void {
  writeLine(isJsonMode ? process.stderr : process.stdout, text);
}

export function warn(text: string): void {
  writeLine(process.stderr, text);
}

/** Exact text, such as a patch, for a pipe or a file. A terminal still gets it stripped. */
export function writeExact(text: string): void {
  if (process.stdout.isTTY) writeLine(process.stdout, text);
  else process.stdout.write(text);
}

/** One line that each call overwrites, shown only on a terminal. An empty text, or any other output, clears it. */
export function showProgress(text: string): void {
  const { stderr } = process;
  if (!stderr.isTTY || (!text && !isProgressShown)) return;
  const line = plainText(unpainted(text)).replace(/\s+/g, " ");
  // With wrapping off, the terminal itself cuts the line, however wide its characters are.
  stderr.write(`\r${ESCAPE}[2K${line && `${ESCAPE}[?7l${line}${ESCAPE}[?7h`}`);
  isProgressShown = text !== "";
}

/** Exiting drops what a slow reader has not taken yet. */
export async function flushOutput(): Promise<void> {
  showProgress("");
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
}

/** Ends a command's `--help` with examples: `{ "nightkeep tasks --json": "what it does" }`. */
export function addExamples(command: Command, examples: Record<string, string>): Command {
  const lines = Object.entries(examples).map(([line, purpose]) => `  # ${purpose}\n  ${line}`);
  return command.addHelpText("after", `\nExamples:\n${lines.join("\n\n")}`);
}

/** A command that does not succeed sets `process.exitCode` to one of these, or throws a `Problem` for `badInput`. */
export const EXIT = { ok: 0, failed: 1, badInput: 2, personNeeded: 3 } as const;
