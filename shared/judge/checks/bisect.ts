import { isProblem } from "#shared/base/problem.js";
import { type CommitSummary, commitsBetween, isAncestor } from "#shared/git/history.js";
import { type Checker, runOne } from "./checker.js";
import { countOf, type TestName } from "./reruns.js";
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
export async function bisect(
  checker: Checker,
  check: string,
  good: string,
  bad: string,
  tests: TestName[] = [],
): Promise<Bisection> {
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
    const colour = colourOf(await runOne(checker, next.commit, check), tests);
    if (colour === "unknown") unusable.add(next.commit);
    else suspects = colour === "green" ? suspects.slice(0, next.index) : suspects.slice(next.index);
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

/** For a check that was red when it was first seen: a green commit before `bad`, looked for in doubling steps. */
export async function findGreen(checker: Checker, check: string, bad: string, tests: TestName[] = []) {
  const history = await commitsBetween(checker.mirror, null, bad, 2 ** MAX_RUNS);
  for (let step = 1; step < 2 * (history.length - 1); step *= 2) {
    const { commit = bad } = history[Math.min(step, history.length - 1)] ?? {};
    if (colourOf(await runOne(checker, commit, check), tests) === "green") return commit;
  }
  return undefined;
}

/** With `tests`, a commit on which those pass is green, whichever flaky test has failed beside them. */
function colourOf(run: CheckRun, tests: TestName[]): "green" | "red" | "unknown" {
  if (run.outcome !== "fail") return run.outcome === "pass" ? "green" : "unknown";
  const hasPassed = (test: TestName) => countOf(test, [run]).runs > countOf(test, [run]).failed;
  return tests.length > 0 && tests.every(hasPassed) ? "green" : "red";
}
