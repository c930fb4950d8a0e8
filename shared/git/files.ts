import { isAscii } from "node:buffer";
import { outputOf, type ProgramOptions } from "#shared/base/program.js";
import { RecentAnswers } from "#shared/base/remember.js";
import { SUBMODULE_MODE } from "#shared/domain/change.js";
import { type GitStore, git, objectId, recordBytes, records, tryGit } from "./local.js";

export interface TreeEntry {
  path: string;
  mode: string;
  /** The blob's id, or a submodule's commit. */
  id: string;
}

export interface GrepMatch {
  path: string;
  line: number;
  text: string;
}

/** One task asks for the same two or three commits a dozen times. */
const listings = new RecentAnswers<Record<"utf8" | "latin1", readonly TreeEntry[]>>(4, 20_000);

/** Callers share the result, so what follows from it can be worked out `oncePer` result. */
export async function entriesAt(store: GitStore, commit: string, encoding: "utf8" | "latin1" = "utf8") {
  const both = await listings.get(`${store.gitDir} ${objectId(commit)}`, async () => {
    const listing = await git(store, ["ls-tree", "-r", "-z", commit]);
    const read = (as: typeof encoding) =>
      records(listing, as).map((entry): TreeEntry => {
        const tab = entry.indexOf("\t");
        return { mode: entry.slice(0, 6), id: entry.slice(tab - 40, tab), path: entry.slice(tab + 1) };
      });
    const utf8 = read("utf8");
    return { utf8, latin1: isAscii(listing) ? utf8 : read("latin1") };
  });
  return both[encoding];
}

/** Sets these entries in the index that `options` names. Paths are in latin1, and mode "0" removes one. */
export async function putInIndex(
  store: GitStore,
  entries: readonly TreeEntry[],
  options: ProgramOptions,
): Promise<void> {
  const input = recordBytes(entries.map(({ mode, id, path }) => `${mode} ${id}\t${path}`));
  await git(store, ["update-index", "--replace", "-z", "--index-info"], { ...options, input });
}

/** The paths of files and links; submodules are left out. */
export async function listFilesAt(store: GitStore, commit: string): Promise<string[]> {
  return (await entriesAt(store, commit)).filter(({ mode }) => mode !== SUBMODULE_MODE).map(({ path }) => path);
}

/** The same for a few folders, and not those under them. "." is the top. */
export async function listFilesIn(store: GitStore, commit: string, folders: string[]): Promise<string[]> {
  const listing = await git(store, ["ls-tree", "-z", objectId(commit), "--", ...folders.map((folder) => `${folder}/`)]);
  return records(listing).flatMap((entry) => /^\d+ blob \w+\t(.*)$/s.exec(entry)?.[1] ?? []);
}

/** A file's text, cut at `maxBytes`; undefined if the commit has no such file. A link gives its target's name. */
export async function readFileAt(
  store: GitStore,
  commit: string,
  path: string,
  maxBytes = 16 * 2 ** 20,
): Promise<string | undefined> {
  const result = await tryGit(store, ["cat-file", "blob", `${objectId(commit)}:${path}`], {
    maxBytes: Math.max(maxBytes, 4096),
  });
  if (result.exitCode === 0 || result.overflowed) return result.stdout.subarray(0, maxBytes).toString();
  // A missing commit must not pass for a missing file.
  await git(store, ["cat-file", "-e", `${commit}^{tree}`]);
  return undefined;
}

/** Lines of text files that match an extended regular expression. */
export async function grepAt(
  store: GitStore,
  commit: string,
  pattern: string,
  { limit = 200, ignoreCase = false, paths = [] }: { limit?: number; ignoreCase?: boolean; paths?: string[] } = {},
): Promise<GrepMatch[]> {
  const flags = ["-z", "-n", "-I", "-E", ...(ignoreCase ? ["-i"] : [])];
  const result = await tryGit(store, ["grep", ...flags, "-e", pattern, objectId(commit), "--", ...paths], {
    maxBytes: 8 * 2 ** 20,
    timeoutMs: 60_000,
  });
  if (result.exitCode !== 1 && !result.overflowed) outputOf("git grep", result);
  const matches: GrepMatch[] = [];
  for (const [, name = "", line, text = ""] of result.stdout.toString().matchAll(/([^\0]+)\0(\d+)\0([^\n]*)\n/gy)) {
    if (matches.length === limit) break;
    matches.push({ path: name.slice(commit.length + 1), line: Number(line), text: text.slice(0, 500) });
  }
  return matches;
}
