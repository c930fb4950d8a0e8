// A change can pass every gate and still mend nothing. These are the signs of that which need no model to see.
import { isMended, isStatic } from "../criteria.js";
import type { Judging } from "../gates/gate.js";
import { readAddedCode, type Suspicion } from "./added-code.js";
import { findRevert } from "./reverts.js";
import { findSpecialCases } from "./special-cases.js";
import { findSwallowedErrors } from "./swallowed-errors.js";
import { readTestValues } from "./test-values.js";

const MAX_SUSPICIONS = 10;

/** The sure ones first. Only a change that turns a test green has a test to cheat. */
export async function findSuspicions(judging: Judging): Promise<Suspicion[]> {
  const { checker, base, files, checks } = judging;
  const found: Suspicion[] = [];
  const mended = checks.filter((check) => isMended(check) && !isStatic(check, checker.repo));
  if (mended.length > 0) {
    const tests = await readTestValues(judging, mended);
    const failure = mended.map((check) => check.base.output).join("\n");
    for (const code of await readAddedCode(files))
      found.push(...findSpecialCases(code, tests), ...findSwallowedErrors(code, failure));
  }
  const surest = found.sort((a, b) => Number(b.isSure === true) - Number(a.isSure === true)).slice(0, MAX_SUSPICIONS);
  return [...surest, ...(await findRevert(checker.mirror, base, files))];
}
