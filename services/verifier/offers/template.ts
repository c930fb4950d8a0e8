// A repo's pull request template, filled in as far as Nightkeep truthfully can. Its boxes are for a person to tick.
import { posix } from "node:path";
import { inert } from "#shared/forge/inert-text.js";
import { listFilesIn, readFileAt } from "#shared/git/files.js";
import type { GitStore } from "#shared/git/local.js";

const MAX_TEMPLATE_BYTES = 8000;
const FOLDERS = [".gitea", ".github", ".", "docs"];
const TEMPLATE = /(^|\/)pull_request_template(\.(md|txt))?$/i;

export async function templateAt(store: GitStore, commit: string): Promise<string | undefined> {
  const found = (await listFilesIn(store, commit, FOLDERS)).filter((path) => TEMPLATE.test(path));
  const [path] = FOLDERS.flatMap((folder) => found.filter((each) => posix.dirname(each) === folder));
  return path && readFileAt(store, commit, path, MAX_TEMPLATE_BYTES);
}

export interface Answers {
  description: string;
  testing: string;
  /** Empty where the task came from no issue. */
  issue: string;
}

const HEADING = /^(#{1,6} .+|\*\*[^*]+\*\*:?)\s*$/;
const ASKS_FOR: Record<keyof Answers, RegExp> = {
  issue: /\b(issues?|tickets?)\b/i,
  testing: /\b(test(s|ed|ing)?|verif\w+|validat\w+)\b/i,
  description:
    /\b(descri\w+|summary|what|why|overview|motivation|purpose|(?<!types? of |kind of |breaking )changes?)\b/i,
};

/** Gives the text, and the answers that it had no heading for. */
export function filledIn(template: string, answers: Answers): { text: string; left: Partial<Answers> } {
  // Its examples, such as "Fixes #123", must take no effect. Comments are advice for the writer.
  const lines = inert(template.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"))
    .replace(/^---\n[\s\S]*?\n---\n/, "")
    .replace(/<!--[\s\S]*?(-->|$)/g, "")
    .split("\n");
  const left: Partial<Answers> = { ...answers };
  let isInFence = false;
  const filled = lines.map((line) => {
    if (/^\s*(```|~~~)/.test(line)) isInFence = !isInFence;
    if (isInFence || !HEADING.test(line) || /check ?list/i.test(line)) return line;
    const wanted = (Object.keys(ASKS_FOR) as (keyof Answers)[]).find((key) => left[key] && ASKS_FOR[key].test(line));
    if (!wanted) return line;
    const answer = left[wanted];
    delete left[wanted];
    return `${line}\n\n${answer}\n`;
  });
  return { text: `${filled.join("\n").trim()}${isInFence ? "\n```" : ""}`, left };
}
