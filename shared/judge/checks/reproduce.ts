import type { CheckResult } from "#shared/domain/check.js";
import type { Checker } from "./checker.js";

export interface Reproduction {
  /** `red` failed twice, `flaky` failed and then passed, and `green` never failed. */
  outcome: "red" | "flaky" | "green" | "error";
  /** The latest failure for `red` and `flaky`; otherwise the last run. */
  result: CheckResult;
}

export async function runOne(checker: Checker, commit: string, check: string, fresh = false): Promise<CheckResult> {
  const [result] = await checker.run(commit, { names: [check], fresh });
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
