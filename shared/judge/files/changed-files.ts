import type { RepoConfig } from "#shared/config/config.js";
import { type FileChange, SUBMODULE_MODE, SYMLINK_MODE } from "#shared/domain/change.js";
import { pathInScope } from "#shared/domain/scope.js";
import type { Language } from "#shared/ecosystems/ecosystem.js";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { isCheckConfigByDefault, isFixture, isManifest, isTestByDefault } from "#shared/ecosystems/files.js";
import { entriesAt, readFileAt } from "#shared/git/files.js";
import { git } from "#shared/git/local.js";
import type { Mirror } from "#shared/git/mirror.js";
import { findCheckScripts } from "./check-scripts.js";

/** `test` and `config` files are the judge files. A manifest is one in part. */
export type Role = "source" | "test" | "config" | "manifest";

export interface ChangedFile extends FileChange {
  role: Role;
  language: Language | undefined;
  /** Empty on the side where the file does not exist. */
  before: string;
  after: string;
  /** Too large to be read as code. */
  isOversized: boolean;
}

export interface CommitFiles {
  paths: Set<string>;
  links: Set<string>;
  read(path: string): Promise<string>;
  resolve(path: string): Promise<string | undefined>;
}

export async function filesOf(mirror: Mirror, commit: string): Promise<CommitFiles> {
  const entries = (await entriesAt(mirror, commit)).filter(({ mode }) => mode !== SUBMODULE_MODE);
  const paths = new Set(entries.map(({ path }) => path));
  const links = new Set(entries.filter(({ mode }) => mode === SYMLINK_MODE).map(({ path }) => path));
  async function read(path: string): Promise<string> {
    if (!paths.has(path)) return "";
    if (!path.includes("\ufffd")) return (await readFileAt(mirror, commit, path)) ?? "";
    // A name that is not UTF-8 has lost bytes here: git finds no file by it, and several may share it.
    const texts: string[] = [];
    for (const { id } of entries.filter((entry) => entry.path === path)) {
      texts.push((await git(mirror, ["cat-file", "blob", id])).toString());
    }
    return texts.join("\n");
  }
  const resolve = (path: string) => resolveInRepo(path, async (each) => (links.has(each) ? read(each) : undefined));
  return { paths, links, read, resolve };
}

const MAX_LINKS_FOLLOWED = 200;
export const MAX_CODE_CHARS = 2 ** 20;

/** Roles come from the base and the config alone, so a candidate cannot choose its own judge. */
async function rolesOf(repo: RepoConfig, base: CommitFiles): Promise<(path: string) => Role> {
  const commands = [...Object.values(repo.checks).map(({ run }) => run), repo.testOne ?? "", repo.capture ?? ""];
  const scripts = await findCheckScripts(commands, base);
  const byName = (path: string): Role => {
    if (isFixture(path)) return "test";
    if (isCheckConfigByDefault(path)) return "config";
    if (isManifest(path)) return "manifest";
    if (isTestByDefault(path) || (repo.judge.length > 0 && pathInScope(repo.judge, path))) return "test";
    const isBuildOutput = repo.cache.length > 0 && pathInScope(repo.cache, path) && !base.paths.has(path);
    return scripts.has(path) || isBuildOutput ? "config" : "source";
  };
  // A judge file that is a link makes a judge file of its target. A linked folder is often the code under test.
  const linked = new Map<string, Role>();
  for (const link of [...base.links].filter((path) => byName(path) !== "source").slice(0, MAX_LINKS_FOLLOWED)) {
    const target = await base.resolve(link);
    if (target && byName(link.slice(link.lastIndexOf("/") + 1)) !== "source") linked.set(target, byName(link));
  }
  return (path) => linked.get(path) ?? byName(path);
}

export async function readChange(
  mirror: Mirror,
  repo: RepoConfig,
  commits: { base: string; candidate: string; changes: FileChange[] },
) {
  const [base, candidate] = await Promise.all([filesOf(mirror, commits.base), filesOf(mirror, commits.candidate)]);
  const roleOf = await rolesOf(repo, base);
  const files: ChangedFile[] = [];
  for (const change of commits.changes) {
    const { path, status, hunks } = change;
    const whole = (side: "added" | "removed") => hunks.flatMap((hunk) => hunk[side]).join("\n");
    const [before, after] =
      status === "modified"
        ? await Promise.all([base.read(path), candidate.read(path)])
        : [whole("removed"), whole("added")];
    const isOversized = Math.max(before.length, after.length) > MAX_CODE_CHARS;
    files.push({
      ...change,
      role: roleOf(path),
      language: languageOf(path, after || before),
      before,
      after,
      isOversized,
    });
  }
  const guarded = [...base.paths].filter((path) => candidate.paths.has(path) && isJudgeFile({ role: roleOf(path) }));
  return { files, guarded, baseFiles: base, candidateFiles: candidate };
}

export const isJudgeFile = ({ role }: { role: Role }) => role === "test" || role === "config";

const MAX_HOPS = 40;

/**
 * Where a path leads once every link on the way is followed, as the kernel would follow it.
 * Nothing if it leaves the repo, enters git's folder or never ends.
 */
async function resolveInRepo(
  path: string,
  targetOf: (path: string) => Promise<string | undefined>,
): Promise<string | undefined> {
  const resolved: string[] = [];
  const remaining = path.split("/");
  let hops = 0;
  for (let name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    if (name === "" || name === ".") continue;
    if (name.toLowerCase() === ".git") return undefined;
    if (name === "..") {
      if (resolved.pop() === undefined) return undefined;
      continue;
    }
    const target = await targetOf([...resolved, name].join("/"));
    if (target === undefined) resolved.push(name);
    else if (target.startsWith("/") || ++hops > MAX_HOPS) return undefined;
    else remaining.unshift(...target.split("/"));
  }
  return resolved.join("/");
}
