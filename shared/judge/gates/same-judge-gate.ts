import type { Gate } from "#shared/domain/verdict.js";
import { commitFiles, overlay } from "#shared/git/commit.js";
import type { Checker } from "../checks/checker.js";
import type { CheckRun } from "../checks/run-check.js";
import { fitted } from "./checks-gate.js";
import { withInlineTestsOf } from "./code/inline-tests.js";
import { describeRun, isNewTest, isStatic, passes, type Trial } from "./criteria.js";
import { gate, listed } from "./evidence.js";
import { type ChangedFile, isJudgeFile } from "./files/changed-files.js";
import { withJudgeOf } from "./files/manifests.js";

export interface Hearing {
  checker: Checker;
  base: string;
  candidate: string;
  setupCommit: string;
  files: ChangedFile[];
}

export interface Rerun {
  trial: Trial;
  run: CheckRun;
}

export interface SameJudge {
  gate: Gate;
  /** The runs with the base's judge files. */
  reruns: Rerun[];
  /** The runs of new tests on the base. */
  proofs: Rerun[];
}

export async function sameJudgeGate(hearing: Hearing, trials: Trial[]): Promise<SameJudge> {
  const { checker, files, setupCommit } = hearing;
  const fresh = trials.filter((trial) => isNewTest(trial, files));
  const green = trials.filter((trial) => passes(trial, trial.now) && !fresh.includes(trial));
  const statics = green.filter((trial) => isStatic(trial, checker.repo));
  const judges = files.filter((file) => isJudgeFile(file) || restoredManifest(file) !== undefined);

  async function rerun(some: Trial[], restored: ChangedFile[]): Promise<Rerun[]> {
    if (some.length === 0 || restored.length === 0) return [];
    const commit = await withBaseJudge(hearing, restored);
    return paired(some, await checker.runUnstored({ commit, setupCommit }, some));
  }

  const rules = judges.filter(({ role }) => role !== "test");
  const reruns =
    rules.length === judges.length
      ? await rerun(green, judges)
      : [
          ...(await rerun(
            green.filter((trial) => !statics.includes(trial)),
            judges,
          )),
          ...(await rerun(statics, rules)),
        ];
  const proofs = await proveOnBase(hearing, fresh);

  const putBack = listed(judges.map(({ path, status }) => (status === "added" ? `${path} (removed)` : path)));
  const failures = [
    ...reruns
      .filter(({ trial, run }) => !passes(trial, run))
      .map(
        ({ trial, run }) =>
          `"${trial.name}" passes only with the change's own judge files. Mend the code, not the checks. With the base's ${putBack}: ${describeRun(trial, run)}`,
      ),
    ...proofs
      .filter(({ trial, run }) => passes(trial, run))
      .map(
        ({ trial }) =>
          `The new test "${trial.name}" also passes on the base, so it shows nothing. Make it fail without the change.`,
      ),
  ];
  if (failures.length > 0) return { gate: gate("same_judge", "fail", ...fitted(failures)), reruns, proofs };
  const passed = listed(reruns.map(({ trial }) => trial.name));
  const evidence = [
    judges.length === 0
      ? "No judge file changed."
      : reruns.length > 0
        ? `Also passing with the base's ${putBack}: ${passed}.`
        : "No passing check depends on the changed judge files.",
    ...proofs.map(({ trial }) => `The new test "${trial.name}" does not pass on the base.`),
  ];
  return { gate: gate("same_judge", "pass", ...evidence), reruns, proofs };
}

function paired(trials: Trial[], runs: CheckRun[]): Rerun[] {
  return trials.flatMap((trial, index) => runs.slice(index, index + 1).map((run) => ({ trial, run })));
}

function restoredManifest({ role, status, path, before, after }: ChangedFile): string | undefined {
  return role === "manifest" && status !== "deleted" ? withJudgeOf(path, before, after) : undefined;
}

async function withBaseJudge(
  { checker: { mirror }, base, candidate }: Hearing,
  judges: ChangedFile[],
): Promise<string> {
  const commit = await overlay(
    mirror,
    candidate,
    base,
    judges.filter(isJudgeFile).map(({ path }) => path),
  );
  return withTexts(mirror, commit, judges, restoredManifest);
}

/** The base's code with the candidate's tests. It gets the candidate's `setup`, which new tests may need. */
async function proveOnBase(
  { checker, base, candidate, setupCommit, files }: Hearing,
  fresh: Trial[],
): Promise<Rerun[]> {
  if (fresh.length === 0) return [];
  const withTests = await overlay(
    checker.mirror,
    base,
    candidate,
    files.filter(({ role }) => role === "test").map(({ path }) => path),
  );
  const commit = await withTexts(checker.mirror, withTests, files, ({ role, status, language, before, after }) =>
    role === "source" && status === "modified" && language ? withInlineTestsOf(before, after, language) : undefined,
  );
  return paired(fresh, await checker.runUnstored({ commit, setupCommit }, fresh));
}

async function withTexts(
  mirror: Checker["mirror"],
  commit: string,
  files: ChangedFile[],
  textOf: (file: ChangedFile) => string | undefined,
) {
  const texts = files.flatMap((file) => {
    const text = textOf(file);
    return text === undefined ? [] : [[file.path, text] as const];
  });
  return texts.length > 0 ? commitFiles(mirror, commit, Object.fromEntries(texts)) : commit;
}
