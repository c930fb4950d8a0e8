// Runs a check again, and counts how often each of its tests fails.
import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import { Setback } from "#shared/base/problem.js";
import { testOneCommand } from "#shared/domain/command.js";
import { type TestCount, testCountSchema } from "#shared/domain/verdict.js";
import { ECOSYSTEMS } from "#shared/ecosystems/ecosystems.js";
import type { Checkout } from "./batch.js";
import type { Checker } from "./checker.js";
import { storedResults } from "./result-cache.js";
import { type CheckCommand, type CheckRun, checkRunSchema } from "./run-check.js";

/** Null stands for a check that is red and names no failing test. */
export type TestName = string | null;

/** A test that fails three runs in five fails all ten once in 165 times. */
export const RUNS_ON_BASE = 10;
/** One that is remembered as flaky counts as broken after so many failures, or after as many as its old rate all but rules out. */
const RUNS_IF_REMEMBERED = 20;
const CHANCE_TO_RULE_OUT = 0.01;
const MAX_SELECTED = 3;
/** Tests that behave otherwise when they run alone show it soon. */
const RUNS_TO_REPRODUCE = 3;

export function failingIn({ outcome, inventory }: CheckRun): TestName[] {
  if (outcome === "pass") return [];
  const failed = inventory.flatMap(({ name, failed }) => (failed > 0 && name) || []);
  // A suite is reported as broken when a test in it fails.
  const isSuite = (name: string) => failed.some((test) => test.startsWith(name));
  const broken = inventory.flatMap(({ name, broken }) => (broken > 0 && name && !isSuite(name) ? name : []));
  return failed.length + broken.length > 0 ? [...failed, ...broken] : [null];
}

/** A red run that never reached the test says nothing of it. */
export function countOf(test: TestName, runs: CheckRun[]): TestCount {
  const results = runs.flatMap((run) => {
    if (run.outcome === "pass") return "passed";
    const tally = run.inventory.find(({ name }) => name === test);
    if (test === null || (tally && tally.failed + tally.broken > 0)) return "failed";
    return tally?.passed ? "passed" : [];
  });
  return {
    check: runs[0]?.name ?? "",
    test,
    failed: results.filter((each) => each === "failed").length,
    runs: results.length,
  };
}

export function describeCount({ check, test, failed, runs }: TestCount): string {
  return `${test === null ? `the check ${check}` : `"${test}"`} failed ${failed} of ${runs} runs`;
}

/** A command for these tests alone, if the repo has a `test_one` that can select them. */
function commandFor({ repo }: Checker, check: CheckCommand, tests: TestName[]): CheckCommand | undefined {
  const { testOne } = repo;
  const select = (test: TestName) => test && ECOSYSTEMS.map(({ selectTest }) => selectTest?.(test)).find(Boolean);
  const selected = [...new Set(tests.map(select))];
  if (!testOne || check.name !== "test" || selected.length > MAX_SELECTED || !selected.every(Boolean)) return undefined;
  const commands = selected.map((name) => `(${testOneCommand(testOne, name ?? "")}) || status=1`);
  return { name: check.name, run: ["status=0", ...commands, "exit $status"].join("\n") };
}

function requireRan(runs: CheckRun[]): CheckRun[] {
  const stopped = runs.find(({ is_outage, fault }) => is_outage || fault === "sandbox" || fault === "setup");
  if (stopped) throw new Setback(stopped.reason);
  return runs;
}

interface Series {
  first: CheckRun;
  tests?: TestName[];
  times: number;
}

/** Runs of `tests` alone. There are none if nothing can select them, or if alone they never end as they did in `first`. */
export async function rerunsAlone(
  checker: Checker,
  checkout: Checkout,
  check: CheckCommand,
  { first, tests = [], times }: Series,
) {
  const command = tests.length > 0 && commandFor(checker, check, tests);
  if (!command) return [];
  const isLikeFirst = (run: CheckRun, test: TestName) =>
    run.inventory.some(({ name }) => name === test) &&
    failingIn(run).includes(test) === failingIn(first).includes(test);
  const reproduces = (runs: CheckRun[]) => tests.every((test) => runs.some((run) => isLikeFirst(run, test)));
  const isHopeless = (runs: CheckRun[]) => runs.length >= RUNS_TO_REPRODUCE && !reproduces(runs);
  const runs = requireRan(await checker.rerun(checkout, command, times, isHopeless));
  return reproduces(runs) ? runs : [];
}

/** Up to `times` more runs after `first`: of `tests` alone where whole runs would not fit in the time. */
export async function rerunsOf(checker: Checker, checkout: Checkout, check: CheckCommand, series: Series) {
  const { first, times } = series;
  const alone =
    first.duration_ms * times > checker.repo.rerunMs ? await rerunsAlone(checker, checkout, check, series) : [];
  if (alone.length > 0) return { runs: alone, areWhole: false };
  // The last run needs no copy of the files, so it pays to know when there is time for only one.
  const fitting = first.duration_ms * 2 > checker.repo.rerunMs ? 1 : times;
  return { runs: requireRan(await checker.rerun(checkout, check, fitting)), areWhole: true };
}

/** The tests that failed in any of several runs of one trusted commit. */
const failuresSchema = z.object({ steady: z.array(testCountSchema), flaky: z.array(testCountSchema) });
export type Failures = z.infer<typeof failuresSchema>;

/** Tells a trusted commit's real failures from flaky ones. `remembered` are the tests that were flaky before. */
export async function countFailures(
  checker: Checker,
  commit: string,
  check: CheckCommand,
  {
    first,
    remembered,
    tests = failingIn(first),
    runs: wanted = RUNS_ON_BASE,
  }: Omit<Series, "times"> & { remembered: TestCount[]; runs?: number },
): Promise<Failures> {
  const memoryOf = (name: TestName) => remembered.find((each) => each.check === check.name && each.test === name);
  const times = (failingIn(first).some(memoryOf) ? RUNS_IF_REMEMBERED : wanted) - 1;
  const resultKey = await checker.keyOf(commit, check);
  const stored = storedResults(checker.cache, failuresSchema);
  const key = hashOf([resultKey, tests, times, checker.repo.rerunMs]);

  async function count(): Promise<Failures> {
    const again = await rerunsOf(checker, { commit, setupCommit: commit }, check, { first, tests, times });
    const runs = [first, ...again.runs];
    const counts = [...new Set(runs.flatMap(failingIn))].map((test) => countOf(test, runs));
    const flaky = counts.filter(({ failed, runs }) => failed < runs);
    const green = again.areWhole && runs.find(({ outcome }) => outcome === "pass");
    // The pass ends the red streak, so a later real failure counts as a new one.
    if (green) await storedResults(checker.cache, checkRunSchema).put(resultKey, { ...green, left: first.left });
    // One run is no sign of steadiness beside a test that is flaky, which may have hidden it from the others.
    const steady = counts.filter((each) => !flaky.includes(each) && (each.runs > 1 || flaky.length === 0));
    await stored.put(key, { steady, flaky });
    return { steady, flaky };
  }

  const { steady, flaky } = (await stored.get(key)) ?? (await count());
  const doubtful = steady.filter(({ test, runs }) => {
    const was = memoryOf(test);
    return was && runs < RUNS_IF_REMEMBERED && ((was.failed + 1) / (was.runs + 2)) ** runs > CHANCE_TO_RULE_OUT;
  });
  return { steady: steady.filter((each) => !doubtful.includes(each)), flaky: [...flaky, ...doubtful] };
}
