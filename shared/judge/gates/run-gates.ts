import type { Plan } from "#shared/domain/plan.js";
import type { Gate } from "#shared/domain/verdict.js";
import { readFileAt } from "#shared/git/files.js";
import { WORKTREE_PATH } from "#shared/sandbox/workspace-layout.js";
import type { CheckRun } from "../checks/run-check.js";
import { checksGate } from "./checks-gate.js";
import { criteriaOf, mustPass, passes, type Trial } from "./criteria.js";
import { type Comparison, inventoryGate, namesMayVary, withStableNames } from "./inventory-gate.js";
import { type Hearing, type Rerun, sameJudgeGate } from "./same-judge-gate.js";
import { type SaveCapture, withCaptures } from "./visual.js";

export interface Findings {
  /** From `checks` on, as far as they ran. */
  gates: Gate[];
  trials: Trial[];
  /** Judge files that the checks wrote to on the candidate, and do not write to on the base. */
  rewritten: string[];
}

/** The gates that run code. Gives a reason instead when the fault is not the candidate's. */
export async function runGates(
  hearing: Hearing,
  plan: Plan,
  guarded: string[],
  saveCapture: SaveCapture,
): Promise<Findings | { error: string }> {
  const { checker, base, candidate, setupCommit } = hearing;
  const isNotOurs = ({ fault }: CheckRun) => fault === "sandbox" || (fault === "setup" && setupCommit === base);
  const criteria = criteriaOf(plan, checker.repo);
  const onBase = await checker.runTrusted(base, criteria);
  const unprepared = onBase.find(({ fault }) => fault === "setup" || fault === "sandbox");
  if (unprepared) return { error: unprepared.reason };

  const onCandidate = await checker.runUnstored({ commit: candidate, setupCommit }, criteria, guarded);
  const trials = criteria.flatMap((criterion, index): Trial[] => {
    const [was, now] = [onBase[index], onCandidate[index]];
    return was && now ? [{ ...criterion, base: was, now }] : [];
  });
  const stuck = onCandidate.find(isNotOurs) ?? unrunnable(trials);
  if (stuck) return { error: stuck.reason };

  let checks = checksGate(trials);
  if (checks.outcome !== "fail" && plan.success?.visual_capture) {
    const captured = await withCaptures(checks, hearing, saveCapture);
    const neverRuns = captured.base.outcome === "error" && captured.now.outcome === "error";
    if (neverRuns || isNotOurs(captured.now)) return { error: captured.now.reason };
    checks = captured.gate;
  }
  if (checks.outcome === "fail" || trials.length === 0) return { gates: [checks], trials, rewritten: [] };

  const sameJudge = await sameJudgeGate(hearing, trials);
  const interrupted = [...sameJudge.reruns, ...sameJudge.proofs].find(({ run }) => isNotOurs(run));
  if (interrupted) return { error: interrupted.run.reason };

  const unloaded = await unloadedTestFiles(hearing, trials);
  const compare = (some: Trial[]) => comparisons(some, sameJudge.reruns, unloaded);
  // What looks wrong may be the repo's habit: names that vary, or tests that write to their fixtures.
  const odd = trials.filter((trial) => trial.now.rewrote.length > 0 || compare([trial]).some(mayBeUnstable));
  const again = await checker.runUnstored({ commit: base, setupCommit: base }, odd, guarded);
  const settled = trials.map((trial) =>
    withSecondLook(
      trial,
      again.find(({ name }) => name === trial.name),
    ),
  );
  const rewritten = new Set(
    settled.flatMap(({ base: was, now }) => now.rewrote.filter((path) => !was.rewrote.includes(path))),
  );
  return { gates: [checks, sameJudge.gate, inventoryGate(compare(settled))], trials, rewritten: [...rewritten] };
}

function withSecondLook(trial: Trial, second: CheckRun | undefined): Trial {
  if (!second) return trial;
  const inventory = withStableNames(trial.base.inventory, second.inventory);
  return { ...trial, base: { ...trial.base, inventory, rewrote: second.rewrote } };
}

const DECLARES_TESTS = /["'](node:test|vitest)["'][\s\S]*\b(test|it)\(|\bdef test/;
const MAX_UNLOADED_FILES = 100;

/** Their tests have no names on the base, so only their text shows that they have any. */
async function unloadedTestFiles({ checker, base }: Hearing, trials: Trial[]): Promise<string[]> {
  const names = trials
    .flatMap((trial) => trial.base.inventory)
    .flatMap(({ name, broken }) => (broken > 0 && name) || []);
  const unloaded: string[] = [];
  for (const name of names.filter((each) => /^\S+\.\w+$/.test(each)).slice(0, MAX_UNLOADED_FILES)) {
    const text = await readFileAt(checker.mirror, base, name.replace(`${WORKTREE_PATH}/`, ""));
    if (DECLARES_TESTS.test(text ?? "")) unloaded.push(name);
  }
  return unloaded;
}

/** A check that runs on neither commit blocks the verdict if it is needed, or if nothing else vouches for the change. */
function unrunnable(trials: Trial[]): CheckRun | undefined {
  const dead = trials.filter(({ base, now }) => base.outcome === "error" && now.outcome === "error");
  const isVouchedFor = trials.some(mustPass);
  return dead.find(
    ({ isPlanned, name }) => isPlanned || !isVouchedFor || (name === "test" && !trials.some((each) => each.isPlanned)),
  )?.base;
}

function mayBeUnstable(comparison: Comparison): boolean {
  return namesMayVary(comparison) && inventoryGate([comparison]).outcome === "fail";
}

/** Both runs count: an added test could otherwise stand in for an old one of the same name. */
function comparisons(trials: Trial[], reruns: Rerun[], files: string[]): Comparison[] {
  return trials.flatMap((trial) => {
    const unloaded = trial.isSingleTest
      ? []
      : files.filter((file) => trial.base.inventory.some(({ name }) => name === file));
    const shared = { base: trial.base.inventory, isTarget: passes(trial, trial.now), unloaded };
    const rerun = reruns.filter(({ trial: { name }, run }) => name === trial.name && run.outcome === "pass");
    return [
      { ...shared, label: `"${trial.name}"`, now: trial.now.inventory },
      ...rerun.map(({ run }) => ({
        ...shared,
        label: `"${trial.name}" with the base's judge files`,
        now: run.inventory,
      })),
    ];
  });
}
