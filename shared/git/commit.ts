import { outputOf } from "#shared/base/program.js";
import { entriesAt, type TreeEntry } from "./files.js";
import { type GitStore, git, gitLine, latin1, objectId, recordBytes, records, tryGit, withIndexOf } from "./local.js";
import { pin } from "./retention.js";

export interface NewCommit {
  /** The commit (or tree) whose files the new commit has. */
  treeOf: string;
  parent: string;
  message: string;
  /** Milliseconds since 1970. When given, the same input always makes the same commit. */
  at?: number;
}

export interface Person {
  name: string;
  email: string;
}

export const NIGHTKEEP: Person = { name: "Nightkeep", email: "nightkeep@localhost" };
const FIXED_TIME = Date.UTC(2000, 0);

export function identityEnv(author: Person, committer: Person, atMs: number): NodeJS.ProcessEnv {
  const date = `@${Math.floor(atMs / 1000)} +0000`;
  return {
    ...{ GIT_AUTHOR_NAME: author.name, GIT_AUTHOR_EMAIL: author.email, GIT_AUTHOR_DATE: date },
    ...{ GIT_COMMITTER_NAME: committer.name, GIT_COMMITTER_EMAIL: committer.email, GIT_COMMITTER_DATE: date },
  };
}

export async function commitTree(store: GitStore, { treeOf, parent, message, at = Date.now() }: NewCommit) {
  const env = identityEnv(NIGHTKEEP, NIGHTKEEP, at);
  const input = `${message.replaceAll("\0", "").trimEnd()}\n`;
  const args = ["commit-tree", `${objectId(treeOf)}^{tree}`, "-p", objectId(parent)];
  return pin(store, await gitLine(store, args, { env, input }));
}

/**
 * `commit` with the named files as `from` has them; those that `from` lacks are removed.
 * The same input gives the same commit, and `commit` itself when nothing differs, so results can be cached by it.
 */
export async function overlay(store: GitStore, commit: string, from: string, paths: string[]): Promise<string> {
  const wanted = new Set(paths);
  const named = async (source: string) =>
    (await entriesAt(store, source, "latin1")).filter(({ path }) => wanted.has(Buffer.from(path, "latin1").toString()));
  const [present, restored] = await Promise.all([named(commit), named(from)]);
  if (JSON.stringify(present) === JSON.stringify(restored)) return commit;
  const removals = present.map((entry) => ({ ...entry, mode: "0" }));
  return commitEntries(store, commit, [...removals, ...restored], `Take files from ${from}`);
}

/** `commit` with the text of these files replaced or added. The same input gives the same commit. */
export async function commitFiles(store: GitStore, commit: string, files: Record<string, string>): Promise<string> {
  const modes = new Map((await entriesAt(store, commit)).map(({ path, mode }) => [path, mode]));
  const entries: TreeEntry[] = [];
  for (const [path, input] of Object.entries(files))
    entries.push({
      path: latin1(path),
      mode: modes.get(path) === "100755" ? "100755" : "100644",
      id: await gitLine(store, ["hash-object", "-w", "--stdin"], { input }),
    });
  return entries.length === 0 ? commit : commitEntries(store, commit, entries, "Replace files");
}

/** Paths are in latin1, and mode "0" removes one. */
export async function commitEntries(store: GitStore, parent: string, entries: TreeEntry[], message: string) {
  const input = recordBytes(entries.map(({ mode, id, path }) => `${mode} ${id}\t${path}`));
  const treeOf = await withIndexOf(store, parent, async (env) => {
    await git(store, ["update-index", "--replace", "-z", "--index-info"], { env, input });
    return gitLine(store, ["write-tree"], { env });
  });
  return commitTree(store, { treeOf, parent, message, at: FIXED_TIME });
}

export type Rebased =
  | { commit: string; conflicts?: undefined; marked?: undefined }
  /** `marked` has git's conflict markers in its files, with `head`'s side first. */
  | { commit?: undefined; conflicts: string[]; marked: string };

/** The change from `base` to `commit` as one commit on `head`, or the paths at which it conflicts. */
export async function rebase(
  store: GitStore,
  commit: string,
  { base, head }: { base: string; head: string },
): Promise<Rebased> {
  // With both on the base directly, git takes no other merge base, whatever the history between them.
  const sides: string[] = [];
  for (const treeOf of [head, commit])
    sides.push(await commitTree(store, { treeOf, parent: base, message: "One side", at: FIXED_TIME }));
  const merged = await tryGit(store, ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ...sides]);
  const [treeOf = "", ...conflicts] = records(
    merged.exitCode === 1 ? merged.stdout : outputOf("git merge-tree", merged),
  );
  const result = await commitTree(store, { treeOf, parent: head, message: "Checkpoint", at: FIXED_TIME });
  return merged.exitCode === 1 ? { conflicts, marked: result } : { commit: result };
}
