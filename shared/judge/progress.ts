// A change that fails the checks may still be a sound first part of the fix.
import type { Judgement } from "#shared/domain/verdict.js";
import { causesOf } from "./approvals.js";
import { totalOf } from "./checks/inventory.js";
import { type ComparedCheck, passes } from "./criteria.js";
import type { Judging } from "./gates/gate.js";
import { compareInventories } from "./gates/inventory.js";
import { findSuspicions } from "./suspicions/suspicions.js";

/** How many of the base's failing tests now pass. A file that did not load counts with all of its tests. */
function mendedIn({ name: check, base, now }: ComparedCheck, { flaky }: Judging): number {
  const isFlaky = (name: string | null) => flaky.some((each) => each.check === check && each.test === name);
  const after = new Map(now.inventory.map((tally) => [tally.name, tally]));
  const gains = base.inventory.map((was) => {
    const is = after.get(was.name);
    return is && !isFlaky(was.name) ? Math.max(0, Math.min(was.failed - is.failed, is.passed - was.passed)) : 0;
  });
  const mended = gains.reduce((sum, gain) => sum + gain, 0);
  const loadsMore = totalOf(base.inventory, "failed") === 0 && totalOf(base.inventory, "broken") > 0;
  return loadsMore ? Math.max(0, totalOf(now.inventory, "passed") - totalOf(base.inventory, "passed")) : mended;
}

function breaksSomething(check: ComparedCheck): boolean {
  const { name, base, now } = check;
  if (base.outcome === "error") return false;
  if (now.outcome === "error" || (passes(check, base) && !passes(check, now))) return true;
  if (totalOf(now.inventory, "skipped") > totalOf(base.inventory, "skipped") && totalOf(base.inventory, "failed") > 0)
    return true;
  const comparison = { label: name, base: base.inventory, now: now.inventory, isTarget: false, unloaded: [] };
  return compareInventories([comparison]).outcome === "fail";
}

/** For a change that has failed the checks gate. Undefined unless another attempt may build on it. */
export async function progressOf(judging: Judging): Promise<Judgement["progress"]> {
  const { checks } = judging;
  const mended = checks.reduce((sum, check) => sum + mendedIn(check, judging), 0);
  const remaining = checks.reduce((sum, { now }) => sum + totalOf(now.inventory, "failed", "broken"), 0);
  if (mended === 0 || remaining === 0 || checks.some(breaksSomething)) return undefined;
  // A path that needs approval is no sign of cheating, and the finished change will be asked about.
  const isDoubt = ({ label }: { label: string }) => !["manifest", "protected", "still_red", "revert"].includes(label);
  if ((await causesOf(judging, [])).some(isDoubt)) return undefined;
  // Suspicions are looked for where a check turns green, so these are shown as they would end.
  const improved = checks.filter((check) => mendedIn(check, judging) > 0);
  const finished = improved.map((check) => ({ ...check, now: { ...check.now, outcome: "pass" as const } }));
  const suspicions = await findSuspicions({ ...judging, checks: finished });
  return suspicions.some(isDoubt) ? undefined : { mended, remaining };
}
