import { isAbsolute, sep } from "node:path";
import type { Readable } from "node:stream";
import { z } from "zod";
import { nestsDeeperThan } from "#shared/base/json-nesting.js";
import { messageOf, Problem } from "#shared/base/problem.js";
import { decodeText } from "#shared/base/text.js";
import type { RepoConfig } from "#shared/config/config.js";
import { named } from "#shared/config/lookup.js";
import { withLowerCaseKeys } from "#shared/config/toml.js";

/** A hook's input holds whole prompts and tool results. */
const MAX_INPUT_BYTES = 32 * 1024 * 1024;
/** Some callers leave standard input open and never write to it. */
const PATIENCE_MS = 5000;
const MAX_NESTING = 256;
const MAX_SUMMARY_LENGTH = 500;

const text = z
  .union([z.string(), z.int().transform(String)])
  .optional()
  .catch(undefined);
/** A coding agent's hook input, or the body of `nightkeep.activity`. */
const inputSchema = z.object({
  session_id: text,
  session: text,
  repo: text,
  cwd: text,
  summary: text,
  prompt: text,
  last_assistant_message: text,
});

export type HookInput = NonNullable<Awaited<ReturnType<typeof readHookInput>>>;

/** Undefined if nothing was sent. */
export async function readHookInput(input: Readable) {
  const content = decodeText(await readBounded(input), "Standard input").trim();
  if (!content) return undefined;
  if (nestsDeeperThan(content, MAX_NESTING)) {
    throw new Problem(`Standard input is nested over ${MAX_NESTING} levels deep.`, "Use --session instead.");
  }
  let fields: z.infer<typeof inputSchema>;
  try {
    fields = inputSchema.parse(withLowerCaseKeys(JSON.parse(content)));
  } catch (error) {
    const detail = error instanceof SyntaxError ? ` (${messageOf(error)})` : "";
    throw new Problem(`Standard input is not a JSON object${detail}.`, "Send a hook's JSON, or use --session.");
  }
  const session = fields.session_id ?? fields.session;
  if (!session) throw new Problem("The JSON on standard input has no session_id.", "Add it, or use --session.");
  const summary = (fields.summary ?? fields.prompt ?? fields.last_assistant_message)?.slice(0, MAX_SUMMARY_LENGTH);
  return { isFromAgent: fields.session_id !== undefined, session, repo: fields.repo, cwd: fields.cwd, summary };
}

/** The watched checkout that holds the folder, else the repo that the folder or one of its parents is named after. */
export function repoOfFolder(repos: RepoConfig[], folder: string): string | undefined {
  const inside = folder.normalize("NFC") + sep;
  const holders = repos.filter(({ url }) => isAbsolute(url) && inside.startsWith(url.normalize("NFC") + sep));
  const [innermost] = holders.sort((a, b) => b.url.length - a.url.length);
  const namesake = folder.split(sep).flatMap((part) => named(repos, part) ?? []);
  return (innermost ?? namesake.at(-1))?.name;
}

function readBounded(input: Readable): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const finish = () => resolve(Buffer.concat(chunks));
    const silence = setTimeout(finish, PATIENCE_MS);
    input.on("end", finish).on("error", reject);
    input.on("data", (chunk: Buffer) => {
      silence.refresh();
      bytes += chunk.length;
      if (bytes <= MAX_INPUT_BYTES) chunks.push(chunk);
      else reject(new Problem("Standard input is over 32 MiB.", "Use --session instead."));
    });
  });
}
