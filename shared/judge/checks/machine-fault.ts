import { isProblem } from "#shared/base/problem.js";
import { isCheckConfigByDefault, isManifest, isTestByDefault } from "#shared/ecosystems/files.js";
import { changedPaths } from "#shared/git/diff.js";
import { grepAt } from "#shared/git/files.js";
import type { GitStore } from "#shared/git/local.js";
import { type Checker, runOne } from "./checker.js";
import type { Lack } from "./lacks.js";
import type { CheckRun } from "./run-check.js";

/** The cause and its remedy, unless the repo may be meant to provide what is lacking. */
export async function describeLack(store: GitStore, commit: string, lack: Lack | undefined) {
  if (!lack || (lack.unless && (await grepAt(store, commit, lack.unless, { limit: 1 })).length > 0)) return undefined;
  return `${lack.remedy} It printed: ${lack.line}`;
}

/** Gives a red run of a trusted commit as an error, if the machine is to blame and not the code. */
export async function blamingMachine(checker: Checker, commit: string, run: CheckRun, lastGreen?: string | null) {
  const cause = await describeLack(checker.mirror, commit, run.lack);
  if (!cause || (lastGreen && (await isCodeToBlame(checker, commit, run, lastGreen)))) return run;
  const reason = `\`${checker.repo.checks[run.name]?.run}\` fails in the sandbox. ${cause}`;
  return { ...run, outcome: "error", fault: "command", reason } satisfies CheckRun;
}

/** It is, if an earlier commit is still green here and no test has been added or changed that could ask for more. */
async function isCodeToBlame(checker: Checker, commit: string, { name, lack }: CheckRun, lastGreen: string) {
  try {
    const earlier = await runOne(checker, lastGreen, name);
    if (earlier.outcome !== "pass") return false;
    const isAsking = (path: string) => isTestByDefault(path) || isManifest(path) || isCheckConfigByDefault(path);
    const wasLogged = lack !== undefined && earlier.output.includes(lack.line);
    return wasLogged || !(await changedPaths(checker.mirror, lastGreen, commit)).some(isAsking);
  } catch (error) {
    // A force-push has taken that commit away.
    if (isProblem(error)) return false;
    throw error;
  }
}
