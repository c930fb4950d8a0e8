// Whose comments count, and how Nightkeep writes one exactly once.
import { type Forge, type ForgeComment, isForgeProblem } from "./forge.js";

/** The token is often a person's own, so Nightkeep knows its comments by a mark, and not by their author. */
const MARK = "<!-- nightkeep";

export const marked = (text: string, key = "") => `${MARK} ${key} -->\n\n${text}`;

export const keyOf = ({ kind, id }: ForgeComment) => `${kind}:${id}`;

export const isCommand = ({ body }: ForgeComment) => /^\s*\/nightkeep(?![\w/-])/i.test(body);

/**
 * Those by people who may write to the repo. No other comment starts work or reaches a prompt. Where the forge will not
 * tell of one author, the others still count, and it throws only if none does.
 */
export async function fromWriters(forge: Forge, comments: ForgeComment[]): Promise<ForgeComment[]> {
  const others = comments.filter(({ body }) => !body.startsWith(MARK));
  const writers = new Set<string>();
  let withheld: unknown;
  for (const author of new Set(others.map(({ author }) => author))) {
    try {
      if (await forge.mayWrite(author)) writers.add(author);
    } catch (error) {
      if (!isForgeProblem(error, "forbidden")) throw error;
      withheld = error;
    }
  }
  if (withheld && writers.size === 0) throw withheld;
  return others.filter(({ author }) => writers.has(author));
}

/**
 * Gives the id of the comment with this key, which is written unless it is there. The key is stored beforehand and
 * cannot be guessed, so the first comment that has it is Nightkeep's.
 */
export async function commentOnce(forge: Forge, number: number, key: string, text: string): Promise<number> {
  const found = (await forge.commentsOn(number)).find(({ body }) => body.startsWith(marked("", key).trim()));
  return found?.id ?? forge.addComment(number, marked(text, key));
}

const MAX_DIFF_LINES = 6;

/** For a prompt. The lines that a comment is about come from the repo, so they are set off. */
export function describeComment({ author, body, place, verdict }: ForgeComment): string {
  const where = place ? `, on ${place.name}` : verdict === "changes_requested" ? ", requesting changes" : "";
  const code =
    place?.diff
      .trimEnd()
      .split("\n")
      .filter((line) => line && !line.startsWith("@@")) ?? [];
  return [`${author}${where}:`, ...code.slice(-MAX_DIFF_LINES).map((line) => `  | ${line}`), body.trim()]
    .join("\n")
    .trim();
}
