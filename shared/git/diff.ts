import parseDiff from "parse-diff";
import type { FileChange, Hunk } from "#shared/domain/change.js";
import { isAncestor } from "./history.js";
import { type GitStore, git, objectId, records, tryGit, withIndexOf } from "./local.js";

const PLAIN = ["--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];
const SEARCHED_COMMITS = 500;

/** With no base, the commit is compared with its first parent. */
function diff(store: GitStore, base: string | null, commit: string, flags: string[]): Promise<Buffer> {
  const from = base === null ? ["--no-commit-id", "--diff-merges=first-parent"] : [objectId(base)];
  return git(store, ["diff-tree", "-r", ...PLAIN, ...flags, ...from, objectId(commit)]);
}

/** The diff for people and models to read. */
export async function patchBetween(store: GitStore, base: string | null, commit: string): Promise<string> {
  return (await diff(store, base, commit, ["--patch"])).toString();
}

export async function changedPaths(store: GitStore, base: string | null, commit: string): Promise<string[]> {
  return records(await diff(store, base, commit, ["--name-only", "-z"]));
}

export async function changesBetween(store: GitStore, base: string | null, commit: string): Promise<FileChange[]> {
  const [listing, patch] = await Promise.all([
    diff(store, base, commit, ["--raw", "--numstat", "-z"]),
    diff(store, base, commit, ["--patch", "--unified=0", "--text"]),
  ]);
  // Names come from the listing, where nothing is quoted: two records a file, then one line count a file.
  const fields = records(listing);
  const count = fields.length / 3;
  const sections = parseDiff(patch.toString());
  let next = 0;
  return Array.from({ length: count }, (_, index) => {
    const [oldMode = "", newMode = "", , , letter] = (fields[2 * index] ?? "").slice(1).split(" ");
    // A change of type, such as a file that becomes a link, is printed as a deletion and then an addition.
    const own = letter === "T" ? [sections[next++], sections[next++]] : [sections[next++]];
    return {
      path: fields[2 * index + 1] ?? "",
      status: letter === "A" ? "added" : letter === "D" ? "deleted" : "modified",
      oldMode,
      newMode,
      binary: fields[2 * count + index]?.startsWith("-") ?? false,
      hunks: own.flatMap((section) => section?.chunks.map(hunkOf) ?? []),
    };
  });
}

function hunkOf({ oldStart, oldLines, newStart, newLines, changes }: parseDiff.Chunk): Hunk {
  const marked = (mark: string) => changes.flatMap(({ content }) => (content.startsWith(mark) ? content.slice(1) : []));
  return { oldStart, oldLines, newStart, newLines, added: marked("+"), removed: marked("-") };
}

/** Whether the change from `base` to `commit` has reached `head`: merged, rebased, or squashed alone or with others. */
export async function containsPatch(store: GitStore, head: string, base: string, commit: string): Promise<boolean> {
  const patch = await diff(store, base, commit, ["--patch", "--binary"]);
  if (patch.length === 0) return false;
  if (await isAncestor(store, commit, head)) return true;
  const applies = (env: NodeJS.ProcessEnv, ...flags: string[]) =>
    tryGit(store, ["apply", "--cached", "--check", ...flags], { env, input: patch }).then((run) => run.exitCode === 0);
  // In repetitive text a patch can be undone at a place where it was never made; then it also still applies.
  if (await withIndexOf(store, head, async (env) => (await applies(env, "--reverse")) && !(await applies(env))))
    return true;
  return hasCommitLike(store, head, base, commit);
}

/** Finds the change even when later commits have edited the same lines. */
async function hasCommitLike(store: GitStore, head: string, base: string, commit: string): Promise<boolean> {
  const format = ["--patch", "--unified=0", "--full-index"];
  const idsOf = async (input: Buffer) =>
    (await git(store, ["patch-id", "--stable"], { input })).toString().match(/^[0-9a-f]+/gm) ?? ([] as string[]);
  const [wanted] = await idsOf(await diff(store, base, commit, format));
  const paths = (await changedPaths(store, base, commit)).slice(0, 200);
  const range = [`--max-count=${SEARCHED_COMMITS}`, "--no-merges", `${base}..${head}`];
  const log = await tryGit(store, ["log", "--format=commit %H", ...PLAIN, ...format, ...range, "--", ...paths]);
  return wanted !== undefined && (await idsOf(log.stdout)).includes(wanted);
}
