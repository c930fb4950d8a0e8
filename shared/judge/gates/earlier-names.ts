import { isProblem } from "#shared/base/problem.js";
import { changesBetween } from "#shared/git/diff.js";
import { commitsBetween } from "#shared/git/history.js";
import { type Inventory, partsOf } from "../checks/inventory.js";
import { type ComparedCheck, isMended, isStatic } from "../criteria.js";
import type { Judging } from "./gate.js";

/**
 * A base that does not build names no test, so the tests that passed on the last green commit stand in for its own.
 * Those that the commits since then may have removed, renamed or skipped are left out.
 */
export async function withEarlierNames(
  { checker, base, lastGreen }: Judging,
  check: ComparedCheck,
): Promise<ComparedCheck> {
  const hasOwn = check.base.inventory.some(({ passed, failed }) => passed + failed > 0);
  if (
    hasOwn ||
    !isMended(check) ||
    check.isSingleTest ||
    isStatic(check, checker.repo) ||
    check.now.inventory.length === 0
  )
    return check;
  const earlier = lastGreen ?? (await commitsBetween(checker.mirror, null, base, 2))[1]?.commit;
  if (!earlier) return check;
  try {
    const [run] = await checker.runTrusted(earlier, [check]);
    const hunks = (await changesBetween(checker.mirror, earlier, base)).flatMap((change) => change.hunks);
    const removed = hunks.flatMap((hunk) => hunk.removed).join("\n");
    const skips = hunks.some(({ added }) => added.some((line) => /skip|ignore|disabled|todo/i.test(line)));
    const now = new Map(check.now.inventory.map((tally) => [tally.name, tally]));
    const inventory: Inventory = (run?.inventory ?? []).flatMap(({ name, passed }) => {
      if (name === null || passed === 0 || (skips && now.get(name)?.skipped)) return [];
      // A case of a table has no title of its own to look for.
      const mayBeGone =
        removed !== "" &&
        (/[/[]|\d$/.test(name.split(/ > |::/).at(-1) ?? "") ||
          partsOf(name).some((part) => removed.includes(part.split(".").at(-1) ?? part)));
      const due = removed === "" ? passed : 1;
      return mayBeGone && !now.has(name) ? [] : { name, passed: due, failed: 0, skipped: 0, broken: 0, script: 0 };
    });
    return { ...check, base: { ...check.base, inventory: [...check.base.inventory, ...inventory] } };
  } catch (error) {
    // A force-push has taken that commit away.
    if (isProblem(error)) return check;
    throw error;
  }
}
