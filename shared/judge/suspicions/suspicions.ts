// A change can pass every gate and still mend nothing. These are the signs of that which need no model to see.
import { isMended, isStatic } from "../criteria.js";
import type { ChangedFile } from "../files/changed-files.js";
import type { Judging } from "../gates/gate.js";
import { readAddedCode, type Suspicion } from "./added-code.js";
import { findAdmissions } from "./admissions.js";
import { findCopiedValues, findTestsNames } from "./copied-values.js";
import { type FailingTests, readFailingTests } from "./failing-tests.js";
import { findNarrowConditions } from "./narrow-conditions.js";
import { findRemovedErrors } from "./removed-errors.js";
import { findRevert } from "./reverts.js";
import { findSpecialCases } from "./special-cases.js";
import { findPatchedResults, findSwallowedErrors } from "./swallowed-errors.js";
import { findTailoredPatterns } from "./tailored-patterns.js";
import { findTestDetection } from "./test-detection.js";
import { valuesOfTests } from "./test-values.js";

const MAX_SUSPICIONS = 10;
const RULES = [findTestDetection, findTailoredPatterns, findSpecialCases, findSwallowedErrors];
/** These would mostly say the same again, so they read only a file in which the others find nothing. */
const WEAKER_RULES = [
  findCopiedValues,
  findTestsNames,
  findNarrowConditions,
  findPatchedResults,
  findRemovedErrors,
  findAdmissions,
];

/** Only a change that turns a test green has a test to cheat. */
export async function findSuspicions(judging: Judging): Promise<Suspicion[]> {
  const { checker, base, files, checks } = judging;
  const mended = checks.filter((check) => isMended(check) && !isStatic(check, checker.repo));
  const cheats = mended.length > 0 ? await findCheats(files, await readFailingTests(judging, mended)) : [];
  return [...cheats, ...(await findRevert(checker.mirror, base, files))];
}

/** The sure ones first. */
export async function findCheats(files: ChangedFile[], failing: FailingTests): Promise<Suspicion[]> {
  const tests = await valuesOfTests(failing);
  const found = (await readAddedCode(files)).flatMap((code) => {
    const plain = RULES.flatMap((rule) => rule(code, tests));
    return plain.length > 0 ? plain : WEAKER_RULES.flatMap((rule) => rule(code, tests));
  });
  return found.sort((a, b) => Number(b.isSure === true) - Number(a.isSure === true)).slice(0, MAX_SUSPICIONS);
}
