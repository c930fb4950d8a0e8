import { isProblem } from "#shared/base/problem.js";
import { type CommitSummary, commitsBetween, isAncestor } from "#shared/git/history.js";
import type { Checker } from "./checker.js";
import { configuredChecks } from "./checker.js";
import type { CheckRun } from "./run-check.js";

export interface Bisection {
  /** The first red commit, if the runs were enough to single it out. */
  culprit: CommitSummary | null;
  /** The commits that may have broken the check, newest first. Empty if `good` is no longer in the history. */
  suspects: CommitSummary[];
  runs: number;
  /** For a person or the agent. It quotes commit subjects, so it is untrusted. */
  summary: string;
}

const MAX_RUNS = 8;
const MAX_COMMITS = 10_000;
const MAX_NAMED = 10;

/** Searches the watched branch's own commits (first parents), the only ones on which `setup` may run. */
export async function bisect(checker: Checker, check: string, good: string, bad: string): Promise<Bisection> {
  let suspects = await historyBetween(checker, good, bad);
  const unusable = new Set<string>();
  let runs = 0;
  for (; runs < MAX_RUNS; runs++) {
    // The first suspect is known to be red. A commit that cannot be checked gives way to its nearest neighbour.
    const middle = suspects.length / 2;
    const [next] = suspects
      .map(({ commit }, index) => ({ commit, index }))
      .filter(({ commit, index }) => index > 0 && !unusable.has(commit))
      .sort((a, b) => Math.abs(a.index - middle) - Math.abs(b.index - middle));
    if (!next) break;
    const { outcome } = await runOne(checker, next.commit, check);
    if (outcome === "error") unusable.add(next.commit);
    else suspects = outcome === "pass" ? suspects.slice(0, next.index) : suspects.slice(next.index);
  }
  const culprit = suspects.length === 1 ? (suspects[0] ?? null) : null;
  return { culprit, suspects, runs, summary: summarize(check, suspects) };
}

async function historyBetween({ mirror }: Checker, good: string, bad: string): Promise<CommitSummary[]> {
  await mirror.ensure(bad);
  try {
    await mirror.ensure(good);
  } catch (error) {
    if (isProblem(error)) return [];
    throw error;
  }
  const [isInHistory, commits] = await Promise.all([
    isAncestor(mirror, good, bad),
    commitsBetween(mirror, good, bad, MAX_COMMITS),
  ]);
  return isInHistory ? commits : [];
}

function summarize(check: string, suspects: CommitSummary[]): string {
  const named = suspects
    .slice(0, MAX_NAMED)
    .map(({ commit, subject, author }) => `${commit.slice(0, 12)} "${subject.slice(0, 200)}" by ${author}`);
  if (suspects.length === 0)
    return `The commit that broke "${check}" is unknown: no earlier green commit is in this history.`;
  if (suspects.length === 1) return `"${check}" broke in commit ${named[0]}.`;
  return `"${check}" broke in one of ${suspects.length} commits, newest first: ${named.join("; ")}${suspects.length > MAX_NAMED ? "; …" : "."}`;
}

export interface Reproduction {
  /** `red` failed twice, `flaky` failed and then passed, and `green` never failed. */
  outcome: "red" | "flaky" | "green" | "error";
  /** The latest failure for `red` and `flaky`; otherwise the last run. */
  result: CheckRun;
}

async function runOne(checker: Checker, commit: string, check: string, fresh = false): Promise<CheckRun> {
  const [result] = await checker.runTrusted(commit, configuredChecks(checker.repo, [check]), { fresh });
  if (!result) throw new Error("A checker gives one result for each name");
  return result;
}

/** Whether a failure is real. A stored result counts as the first run. */
export async function reproduce(checker: Checker, commit: string, check: string): Promise<Reproduction> {
  const first = await runOne(checker, commit, check);
  if (first.outcome !== "fail") return { outcome: first.outcome === "pass" ? "green" : "error", result: first };
  const second = await runOne(checker, commit, check, true);
  if (second.outcome === "pass") return { outcome: "flaky", result: first };
  return { outcome: second.outcome === "fail" ? "red" : "error", result: second };
}
