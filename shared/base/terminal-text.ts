import { stripVTControlCharacters, styleText } from "node:util";

export type Style = Parameters<typeof styleText>[0];

/** Control characters but for tab and newline, and the marks that reorder text. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a repo, a signal or a model, made unable to move the cursor, recolour or retitle a terminal. */
export function plainText(text: string): string {
  return stripVTControlCharacters(text).replace(UNPRINTABLE, "");
}

export function wantsColour(stream: { isTTY?: boolean }): boolean {
  return Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb";
}

/** Styles text without asking where it goes. */
export function styled(style: Style, text: string): string {
  return styleText(style, text, { validateStream: false });
}
