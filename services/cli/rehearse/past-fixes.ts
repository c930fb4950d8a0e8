// Finds the commits that mended something: their tests are red without their code, and green with it.

import type { RepoConfig } from "#shared/config/config.js";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { isTestByDefault } from "#shared/ecosystems/files.js";
import { commitTree } from "#shared/git/commit.js";
import { changesBetween } from "#shared/git/diff.js";
import { treeOf } from "#shared/git/history.js";
import { git, records } from "#shared/git/local.js";
import type { Mirror } from "#shared/git/mirror.js";
import { type Checker, configuredChecks } from "#shared/judge/checks/checker.js";
import { withInlineTestsOf } from "#shared/judge/code/test-edits.js";
import { type ChangedFile, readChange } from "#shared/judge/files/changed-files.js";
import { withNewTests } from "#shared/judge/gates/same-judge.js";

interface PastCommit {
  commit: string;
  parent: string;
  subject: string;
  atMs: number;
}

export interface PastFix extends PastCommit {
  /** The parent with the commit's tests, and without its code. */
  red: string;
  check: string;
  repo: RepoConfig;
}

export interface Search {
  mirror: Mirror;
  repoAt(commit: string): Promise<RepoConfig>;
  checkerFor(repo: RepoConfig): Checker;
  /** Only where no agent will run may a later commit's build output be kept. */
  keepsBuildOutput: boolean;
  /** Told of each commit that was tried: why it is no fix, if it is none. */
  onTried(commit: PastCommit, whyNot: string | undefined): void;
}

const MAX_COMMITS_READ = 3000;
const MAX_FILES = 30;
const MAX_QUOTED_CHARS = 1500;
const LEAST_PATIENCE_MS = 120_000;
const TRIES_FOR_EACH = 6;
/** After this many commits in a row whose checks cannot pass, older ones will hardly do better on this machine. */
const MAX_BROKEN_IN_A_ROW = 6;

/** Newest first, and never a commit before one that follows it. */
async function commitsWithCodeAndTests(mirror: Mirror, head: string): Promise<PastCommit[]> {
  const flags = ["--no-merges", "--date-order", "--no-renames", "--name-only", "-z", `--max-count=${MAX_COMMITS_READ}`];
  const log = records(await git(mirror, ["log", ...flags, "--format=%x00%H %P %ct %s", head]));
  const commits: (PastCommit & { paths: string[] })[] = [];
  for (const [index, record] of log.entries()) {
    const [, commit = "", parent = "", seconds, subject = ""] = /^(\w+) (\w*) (\d+) (.*)/s.exec(record) ?? [];
    if (log[index - 1] === "") commits.push({ commit, parent, subject, atMs: Number(seconds) * 1000, paths: [] });
    else if (record) commits.at(-1)?.paths.push(record.replace(/^\n/, ""));
  }
  const isCode = (path: string) => languageOf(path) !== undefined && !isTestByDefault(path);
  const mayHoldTests = (path: string) => isTestByDefault(path) || languageOf(path)?.inlineTests?.test("#[test]");
  return commits.filter(
    ({ parent, paths }) => parent && paths.length <= MAX_FILES && paths.some(isCode) && paths.some(mayHoldTests),
  );
}

/** Undefined if the commit changes no test, or nothing else. */
async function withTestsAlone(mirror: Mirror, repo: RepoConfig, { commit, parent, atMs }: PastCommit) {
  const sides = { base: parent, candidate: commit };
  const { files } = await readChange(mirror, repo, { ...sides, changes: await changesBetween(mirror, parent, commit) });
  const changesTests = async ({ role, status, language, before, after }: ChangedFile) =>
    role === "test"
      ? status !== "deleted"
      : role === "source" && language && withInlineTestsOf(before, after, language);
  if (!(await Promise.all(files.map(changesTests))).some(Boolean)) return undefined;
  // The runner's settings go with the tests.
  const judges = files.map((file) => (file.role === "config" ? { ...file, role: "test" as const } : file));
  const tree = await treeOf(mirror, await withNewTests(mirror, { ...sides, files: judges }));
  if (tree === (await treeOf(mirror, parent)) || tree === (await treeOf(mirror, commit))) return undefined;
  // The real message would give the fix away.
  return commitTree(mirror, { treeOf: tree, parent, message: "Add tests", at: atMs });
}

/** An old bug may be a hang. Once it is known how long a commit takes, none gets many times that. */
function withPatience(repo: RepoConfig, slowestMs: number): RepoConfig {
  if (slowestMs === 0) return repo;
  return { ...repo, timeoutMs: Math.min(repo.timeoutMs, Math.max(LEAST_PATIENCE_MS, Math.ceil(5 * slowestMs))) };
}

async function examine(search: Search, past: PastCommit, repo: RepoConfig, red: string, slowestMs: number) {
  const checker = search.checkerFor(withPatience(repo, slowestMs));
  const how = { watched: search.keepsBuildOutput };
  const before = await checker.runTrusted(red, configuredChecks(repo), how);
  const broken = before.find(({ outcome }) => outcome === "error");
  if (broken) return { whyNot: broken.reason, isBroken: true };
  const failing = before.flatMap(({ name, outcome }) => (outcome === "fail" ? name : []));
  if (failing.length === 0) return { whyNot: "Its tests pass without its code." };
  const after = await checker.runTrusted(past.commit, configuredChecks(repo, failing), how);
  const mended = after.flatMap(({ name, outcome }) => (outcome === "pass" ? name : []));
  const check = mended.includes("test") ? "test" : mended[0];
  if (check && (check !== "compile" || failing.length === 1)) return { fix: { ...past, red, check, repo } };
  const { reason = "", output = "" } = after.find(({ outcome }) => outcome !== "pass") ?? {};
  return { whyNot: `It is not green on this machine: ${reason}\n${output.slice(-MAX_QUOTED_CHARS)}`, isBroken: true };
}

/** The newest `count` of them, oldest first, so that no replay can meet what an earlier one left of its own future. */
export async function findPastFixes(search: Search, head: string, count: number): Promise<PastFix[]> {
  const fixes: PastFix[] = [];
  let [tries, brokenInARow, slowestMs] = [0, 0, 0];
  for (const past of await commitsWithCodeAndTests(search.mirror, head)) {
    if (fixes.length === count || tries === count * TRIES_FOR_EACH || brokenInARow === MAX_BROKEN_IN_A_ROW) break;
    const repo = await search.repoAt(past.commit);
    const red = Object.keys(repo.checks).length > 0 && (await withTestsAlone(search.mirror, repo, past));
    if (!red) continue;
    const startedAt = performance.now();
    const { fix, whyNot, isBroken } = await examine(search, past, repo, red, slowestMs);
    if (!isBroken) slowestMs = Math.max(slowestMs, performance.now() - startedAt);
    tries++;
    brokenInARow = isBroken ? brokenInARow + 1 : 0;
    search.onTried(past, whyNot);
    if (fix) fixes.unshift(fix);
  }
  return fixes;
}
