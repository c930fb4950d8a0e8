import { Problem } from "#shared/base/problem.js";
import type { RepoConfig } from "#shared/config/config.js";
import { testOneCommand } from "#shared/domain/command.js";
import type { Plan } from "#shared/domain/plan.js";
import { allOf, ECOSYSTEMS } from "#shared/ecosystems/ecosystems.js";
import { configuredChecks } from "./checks/checker.js";
import { totalOf } from "./checks/inventory.js";
import type { CheckCommand, CheckRun } from "./checks/run-check.js";
import type { ChangedFile } from "./files/changed-files.js";

export interface Criterion extends CheckCommand {
  /** The plan asks for it, so it must pass whatever it did on the base. */
  isPlanned: boolean;
  /** It runs one test through `test_one`. */
  isSingleTest: boolean;
}

/** One criterion, on the base and on the candidate. */
export interface ComparedCheck extends Criterion {
  base: CheckRun;
  now: CheckRun;
}

/** Every configured check, then the plan's single tests. */
export function criteriaOf({ success }: Plan, repo: RepoConfig): Criterion[] {
  const planned = new Set([...(success?.compile && repo.checks.compile ? ["compile"] : []), ...(success?.tests ?? [])]);
  const checks = configuredChecks(repo).map((check) => ({
    ...check,
    isPlanned: planned.has(check.name),
    isSingleTest: false,
  }));
  const singles = [...planned]
    .filter((name) => !Object.hasOwn(repo.checks, name))
    .map((name) => {
      if (!repo.testOne)
        throw new Problem(
          `The plan names the test "${name}", but repo "${repo.name}" has no \`test_one\`.`,
          "Add one to the config.",
        );
      return { name, run: testOneCommand(repo.testOne, name), isPlanned: true, isSingleTest: true };
    });
  return [...checks, ...singles];
}

/** Most runners exit 0 when a name selects nothing. */
export function passes({ isSingleTest }: Criterion, run: CheckRun): boolean {
  if (run.outcome !== "pass") return false;
  if (!isSingleTest || run.inventory.length === 0 || totalOf(run.inventory, "passed") > 0) return true;
  return run.inventory.some(({ name, script }) => script > 0 && name?.endsWith(run.name));
}

export function describeRun(criterion: Criterion, run: CheckRun): string {
  const isVacuous = run.outcome === "pass" && !passes(criterion, run);
  const cause = isVacuous ? `\`${criterion.run}\` ran no test of that name.` : run.reason;
  return `${cause}\n${run.failure ?? run.output}`.trimEnd();
}

export function mustPass(check: ComparedCheck): boolean {
  return check.isPlanned || check.base.outcome === "pass";
}

/** No test of this name ran on the base, and the change brings the name, or the file that it names. */
export function isNewTest({ isSingleTest, name, base }: ComparedCheck, files: ChangedFile[]): boolean {
  if (!isSingleTest || totalOf(base.inventory, "passed", "failed") > 0) return false;
  const title =
    name
      .replace(/\[.*\]$/, "")
      .split(/::| > /)
      .at(-1) ?? name;
  return files.some(({ path, status, before, after }) =>
    status === "added" && (path.includes(title) || name.includes(path))
      ? true
      : after.includes(title) && !before.includes(title),
  );
}

const STATIC_NAME = new RegExp(`(^|[^a-z])(${allOf(ECOSYSTEMS, "linters").join("|")})($|[^a-z])`, "i");

/** A compiler or linter: test files are among the things that it checks, and do not decide its rules. */
export function isStatic(
  { name, isSingleTest, base }: Pick<ComparedCheck, "name" | "isSingleTest" | "base">,
  repo: RepoConfig,
): boolean {
  if (isSingleTest || base.inventory.length > 0 || /test/i.test(name)) return false;
  return STATIC_NAME.test(name) || repo.checks[name]?.fix !== undefined;
}

export function isMended(check: ComparedCheck): boolean {
  return check.base.outcome === "fail" && passes(check, check.now);
}
