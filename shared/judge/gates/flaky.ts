// A flaky test neither blocks a change nor proves a fix.
import type { TestCount } from "#shared/domain/verdict.js";
import type { Checkout } from "../checks/batch.js";
import {
  countFailures,
  countOf,
  describeCount,
  failingIn,
  RUNS_ON_BASE,
  rerunsAlone,
  rerunsOf,
  type TestName,
} from "../checks/reruns.js";
import type { CheckRun } from "../checks/run-check.js";
import { type ComparedCheck, isMended, isStatic, mustPass } from "../criteria.js";
import { checkoutOf, type Judging, listed } from "./gate.js";

const RUNS_OF_A_FIX = 6;
/** More new failures than this are no accident. */
const MAX_SUSPECTS = 10;
/** A test that fails this often with the change, and never in as many runs of the base, was made flaky by it. */
const FAILURES_TO_BLAME = 3;

interface Steadied {
  check: ComparedCheck;
  /** Sentences for the gate's evidence. */
  notes: string[];
  /** Why the gate fails, although the check passed. */
  fault?: string;
}

const describe = (counts: TestCount[]) => listed(counts.map(describeCount), "; ");

function flakyIn({ flakyTests = [], flaky }: Judging, { name }: ComparedCheck): TestName[] {
  return [...flakyTests, ...flaky].flatMap(({ check, test }) => (check === name ? [test] : []));
}

/** The run as if these tests had passed. They must still be reported, so that none can be deleted unnoticed. */
function excusing(run: CheckRun, tests: TestName[]): CheckRun {
  const failing = failingIn(run);
  if (run.outcome !== "fail" || !failing.some((test) => tests.includes(test))) return run;
  const isGreen = failing.every((test) => tests.includes(test));
  const inventory = run.inventory.flatMap((tally) => {
    if (!isGreen && (tally.name === null || !tests.includes(tally.name))) return tally;
    return tally.passed + tally.failed === 0 && tally.broken > 0
      ? []
      : { ...tally, passed: tally.passed + tally.failed, failed: 0, broken: 0 };
  });
  return { ...run, inventory, outcome: isGreen ? "pass" : "fail" };
}

async function countOnBase(judging: Judging, check: ComparedCheck, tests?: TestName[]) {
  const { checker, base, flakyTests: remembered = [] } = judging;
  const { steady, flaky } = await countFailures(checker, base, check, { first: check.base, remembered, tests });
  const known = judging.flaky.map(describeCount);
  judging.flaky.push(...flaky.filter((each) => !known.includes(describeCount(each))));
  // One that was flaky once may be broken now.
  judging.flakyTests = remembered.filter(
    (was) => !steady.some(({ test }) => was.check === check.name && was.test === test),
  );
  return steady;
}

/** A slow base may fail a flaky test in all of its few runs. If the change mends the others, its own runs can tell. */
async function withoutUnsteady(judging: Judging, check: ComparedCheck, steady: TestCount[]): Promise<TestCount[]> {
  const failing = failingIn(check.now);
  const left = steady.filter(({ test }) => failing.includes(test));
  const isInDoubt = left.length > 0 && left.length <= MAX_SUSPECTS && left.every(({ runs }) => runs < RUNS_ON_BASE);
  if (!isInDoubt || left.length === steady.length) return steady;
  const series = { first: check.now, tests: left.map(({ test }) => test), times: RUNS_ON_BASE - 1 };
  const { runs } = await rerunsOf(judging.checker, checkoutOf(judging), check, series);
  const counts = series.tests.map((test) => countOf(test, [check.now, ...runs]));
  if (counts.some(({ failed, runs }) => failed === runs)) return steady;
  judging.flakyTests = [...(judging.flakyTests ?? []), ...counts];
  const detail = `On the base, ${describe(left)}. With the change, ${describe(counts)}. It is taken for flaky.`;
  judging.warnings.push({ label: "flaky", detail });
  return steady.filter((each) => !left.includes(each));
}

/** The check with its flaky failures excused on both sides. A fix must pass again and again. */
export async function steadied(judging: Judging, check: ComparedCheck): Promise<Steadied> {
  if (check.now.outcome === "error" || isStatic(check, judging.checker.repo)) return { check, notes: [] };
  const isToProve = judging.purpose === "fix" ? check.isPlanned : judging.purpose === "unknown" && isMended(check);
  const isCounted = check.base.outcome === "fail" && (isToProve || check.now.outcome === "fail");
  const counted = isCounted ? await countOnBase(judging, check) : undefined;
  const steady = counted && isToProve ? await withoutUnsteady(judging, check, counted) : counted;
  const { run: now, notes } = await withoutFlakes(judging, check, check.now, checkoutOf(judging));
  const excused = excusing(check.base, flakyIn(judging, check));
  const base = steady?.length ? { ...excused, outcome: check.base.outcome } : excused;
  const settled = { check: { ...check, base, now }, notes };
  if (!steady || !isToProve || now.outcome !== "pass") return settled;

  const doubt =
    steady.length > 0 ? await doubtOfFix(judging, settled, steady) : `on the base, ${describe(judging.flaky)}`;
  if (!doubt) return settled;
  const detail = `"${check.name}" is flaky, so its passing proves nothing: ${doubt}.`;
  if (judging.purpose === "fix") {
    judging.isUnprovable = true;
    return { ...settled, fault: detail };
  }
  judging.warnings.push({ label: "flaky", detail });
  return settled;
}

async function doubtOfFix(judging: Judging, { check, notes }: Steadied, steady: TestCount[]) {
  const { checker, base } = judging;
  const tests = steady.map(({ test }) => test);
  const { runs } = await rerunsOf(checker, checkoutOf(judging), check, {
    first: check.now,
    tests,
    times: RUNS_OF_A_FIX - 1,
  });
  const flaky = flakyIn(judging, check).filter((test) => !tests.includes(test));
  const counts = tests.map((test) => countOf(test, [check.now, ...runs.map((run) => excusing(run, flaky))]));
  const failing = counts.filter(({ failed }) => failed > 0);
  if (failing.length > 0) return `with the change, ${describe(failing)}`;
  // A test that goes by the clock fails and passes in spells, so the base must still be red afterwards.
  if (check.base.duration_ms * RUNS_OF_A_FIX <= checker.repo.rerunMs) {
    const [again] = await checker.rerun({ commit: base, setupCommit: base }, check, 1);
    if (again?.outcome === "pass") return `on the base, ${describe(steady)}, and then it passed there too`;
  }
  const fewest = (some: TestCount[]) => Math.min(...some.map((each) => each.runs));
  const [red, green] = [fewest(steady), fewest(counts)];
  notes.push(
    `What "${check.name}" had to mend failed ${red} of ${red} runs on the base, and 0 of ${green} with the change.`,
  );
  return undefined;
}

/** Where tests that the base passes have failed in `first`, finds out whether they are only flaky. */
export async function withoutFlakes(judging: Judging, check: ComparedCheck, first: CheckRun, checkout: Checkout) {
  const unchanged = { run: first, notes: [] as string[] };
  const wasFlaky = flakyIn(judging, check);
  const redBefore = failingIn(check.base).filter((test) => !wasFlaky.includes(test));
  const failing = first.outcome === "fail" ? failingIn(first) : [];
  const suspects = failing.filter((test) => !redBefore.includes(test));
  const isOld = (test: TestName) => test === null || check.base.inventory.some(({ name }) => name === test);
  const isPlainFailure = mustPass(check) && suspects.length < failing.length;
  if (suspects.length === 0 || suspects.length > MAX_SUSPECTS || isPlainFailure || !suspects.every(isOld))
    return unchanged;

  const times = RUNS_ON_BASE - 1;
  const runs = [first, ...(await rerunsOf(judging.checker, checkout, check, { first, times })).runs];
  const isCutShort = runs.length < RUNS_ON_BASE;
  const alone = isCutShort
    ? await rerunsAlone(judging.checker, checkout, check, { first, tests: suspects, times })
    : [];
  const counts = suspects.map((test) => countOf(test, [...runs, ...alone]));
  const notes = [`With the change, ${describe(counts)}.`];
  const neverPasses = ({ failed, runs }: TestCount) => failed === runs;
  const unknown = counts.filter(({ test }) => !wasFlaky.includes(test));
  if (unknown.some((count) => neverPasses(count) && count.runs >= RUNS_ON_BASE)) return { run: first, notes };
  if (unknown.length > 0) await countOnBase(judging, check, suspects);
  const flaky = flakyIn(judging, check);
  const fresh = counts.filter(({ test }) => !flaky.includes(test));
  if (fresh.some(neverPasses)) return { run: first, notes };
  if (fresh.some(({ failed }) => failed >= FAILURES_TO_BLAME))
    return { run: first, notes: [...notes, "On the base that never happened, so the change has made it flaky."] };

  // A failing test may end the command before a later stage of it, so a run in which none failed says the most.
  const excused = [...suspects, ...flaky].filter((test) => test !== null);
  const isClean = (run: CheckRun) => !failingIn(run).some((test) => test !== null && excused.includes(test));
  const ended = runs
    .filter(({ outcome }) => outcome !== "error")
    .sort((a, b) => failingIn(a).length - failingIn(b).length);
  const best = ended.find(isClean) ?? ended[0] ?? first;
  const unclear = isClean(best) ? fresh : counts;
  if (unclear.length > 0)
    judging.warnings.push({ label: "flaky", detail: `With the change, ${describe(unclear)}. It is taken for flaky.` });
  return {
    run: { ...excusing(best, excused), rewrote: first.rewrote, altered: first.altered, left: first.left },
    notes,
  };
}
