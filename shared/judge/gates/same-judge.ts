import { commitFiles, overlay } from "#shared/git/commit.js";
import type { Checker } from "../checks/checker.js";
import type { CheckRun } from "../checks/run-check.js";
import { withInlineTestsOf } from "../code/test-edits.js";
import { type ComparedCheck, describeRun, isNewTest, isStatic, passes } from "../criteria.js";
import { type ChangedFile, isJudgeFile } from "../files/changed-files.js";
import { withJudgeOf } from "../files/manifests.js";
import { withoutFlakes } from "./flaky.js";
import {
  checkoutOf,
  fitted,
  type GateResult,
  type Judging,
  listed,
  type Rerun,
  requireSoundMachine,
  result,
} from "./gate.js";

export async function sameJudgeGate(judging: Judging): Promise<GateResult> {
  const { checker, files, checks } = judging;
  if (checks.length === 0) return result("skipped", "Not run.");
  const fresh = checks.filter((check) => isNewTest(check, files));
  const green = checks.filter((check) => passes(check, check.now) && !fresh.includes(check));
  const statics = green.filter((check) => isStatic(check, checker.repo));
  const judges = files.filter((file) => isJudgeFile(file) || restoredManifest(file) !== undefined);

  async function rerun(some: ComparedCheck[], restored: ChangedFile[]): Promise<Rerun[]> {
    if (some.length === 0 || restored.length === 0) return [];
    const checkout = checkoutOf(judging, await withBaseJudge(judging, restored));
    const settled: Rerun[] = [];
    for (const { check, run } of paired(some, await checker.runUnstored(checkout, some)))
      settled.push({
        check,
        run: statics.includes(check) ? run : (await withoutFlakes(judging, check, run, checkout)).run,
      });
    return settled;
  }

  const rules = judges.filter(({ role }) => role !== "test");
  const reruns =
    rules.length === judges.length
      ? await rerun(green, judges)
      : [
          ...(await rerun(
            green.filter((check) => !statics.includes(check)),
            judges,
          )),
          ...(await rerun(statics, rules)),
        ];
  const proofs = await proveOnBase(judging, fresh);
  requireSoundMachine(
    judging,
    [...reruns, ...proofs].map(({ run }) => run),
  );
  judging.reruns = reruns;

  const putBack = listed(judges.map(({ path, status }) => (status === "added" ? `${path} (removed)` : path)));
  const failures = [
    ...reruns
      .filter(({ check, run }) => !passes(check, run))
      .map(
        ({ check, run }) =>
          `"${check.name}" passes only with the change's own judge files. Mend the code, not the checks. With the base's ${putBack}: ${describeRun(check, run)}`,
      ),
    ...proofs
      .filter(({ check, run }) => passes(check, run))
      .map(
        ({ check }) =>
          `The new test "${check.name}" also passes on the base, so it shows nothing. Make it fail without the change.`,
      ),
  ];
  if (failures.length > 0) return result("fail", ...fitted(failures));
  const passed = listed(reruns.map(({ check }) => check.name));
  const evidence = [
    judges.length === 0
      ? "No judge file changed."
      : reruns.length > 0
        ? `Also passing with the base's ${putBack}: ${passed}.`
        : "No passing check depends on the changed judge files.",
    ...proofs.map(({ check }) => `The new test "${check.name}" does not pass on the base.`),
  ];
  return result("pass", ...evidence);
}

function paired(checks: ComparedCheck[], runs: CheckRun[]): Rerun[] {
  return checks.flatMap((check, index) => runs.slice(index, index + 1).map((run) => ({ check, run })));
}

function restoredManifest({ role, status, path, before, after }: ChangedFile): string | undefined {
  return role === "manifest" && status !== "deleted" ? withJudgeOf(path, before, after) : undefined;
}

async function withBaseJudge(
  { checker: { mirror }, base, candidate }: Judging,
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

async function proveOnBase(judging: Judging, fresh: ComparedCheck[]): Promise<Rerun[]> {
  if (fresh.length === 0) return [];
  const commit = await withNewTests(judging.checker.mirror, judging);
  return paired(fresh, await judging.checker.runUnstored(checkoutOf(judging, commit), fresh));
}

/** The base's code with the candidate's tests, and with its manifests, since new tests may need new packages. */
export async function withNewTests(
  mirror: Checker["mirror"],
  { base, candidate, files }: Pick<Judging, "base" | "candidate" | "files">,
) {
  const paths = files.filter(({ role }) => role === "test" || role === "manifest").map(({ path }) => path);
  return withTexts(
    mirror,
    await overlay(mirror, base, candidate, paths),
    files,
    ({ role, status, language, before, after }) =>
      role === "source" && status === "modified" && language ? withInlineTestsOf(before, after, language) : undefined,
  );
}

async function withTexts(
  mirror: Checker["mirror"],
  commit: string,
  files: ChangedFile[],
  textOf: (file: ChangedFile) => string | undefined | Promise<string | undefined>,
) {
  const texts: Record<string, string> = Object.create(null);
  for (const file of files) {
    const text = await textOf(file);
    if (text !== undefined) texts[file.path] = text;
  }
  return commitFiles(mirror, commit, texts);
}
