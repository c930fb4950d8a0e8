import { plainText } from "#shared/base/terminal-text.js";

/** Where a forge would see a mention, a reference to an issue, an order to CI or a draft's prefix. */
const ACTIVE = new RegExp(
  [
    /(?<=(?<![a-z0-9])@)(?=\w)/,
    /(?<=[#!]|\bGH-|\/(?:issues|pulls?)\/)(?=\d)/,
    /(?<=\[)(?=\s*(?:skip|no|ci|actions)[ _-](?:ci|skip|actions)\b)/,
    /(?<=^\[?w)(?=ip\b)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gi",
);
const ZERO_WIDTH_SPACE = "\u200b";

/**
 * Text that reads the same, but that mentions nobody, closes nothing and skips no CI. A commit message has no escapes,
 * and a pull request's text often becomes one, so each such word is broken by a character that takes no room.
 */
export function inert(text: string): string {
  return plainText(text).replace(ACTIVE, ZERO_WIDTH_SPACE);
}

/** One inert line, for a title. Forges render backticks in titles. */
export function inertLine(text: string, maxChars: number): string {
  const characters = [...plainText(text).replace(/\s+/g, " ").replaceAll("`", "'").trim()];
  return inert(characters.length > maxChars ? `${characters.slice(0, maxChars - 1).join("")}…` : characters.join(""));
}

/** Indented, so that no line counts as a git trailer or ends a mailed patch. */
export function indented(text: string): string {
  return inert(text.trim()).replace(/^(?=.)/gm, "    ");
}

/** A Markdown code block that nothing inside can close. */
export function fenced(text: string): string {
  const content = inert(text.trim());
  const longestRun = (content.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2);
  const fence = "`".repeat(longestRun + 1);
  return `${fence}text\n${content}\n${fence}`;
}

/** Breaks long lines at spaces, and a word that is longer than a line wherever it must. */
export function wrapped(text: string, width = 68): string {
  const piece = new RegExp(`.{1,${width}}(?: +|$)|.{${width}}`, "gu");
  return text.replace(/^.+$/gm, (line) => (line.match(piece) ?? []).map((part) => part.trimEnd()).join("\n"));
}
