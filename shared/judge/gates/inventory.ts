import { counted } from "#shared/base/text.js";
import { RUNNERS } from "#shared/ecosystems/ecosystems.js";
import { readFileAt } from "#shared/git/files.js";
import { WORKTREE_PATH } from "#shared/sandbox/workspace-layout.js";
import { emptyTally, type Inventory, namesTests, totalOf } from "../checks/inventory.js";
import type { CheckRun } from "../checks/run-check.js";
import { type ComparedCheck, passes } from "../criteria.js";
import { withEarlierNames } from "./earlier-names.js";
import { type GateResult, type Judging, listed, type Rerun, requireSoundMachine, result } from "./gate.js";

export interface Comparison {
  /** The check, and which run of it. */
  label: string;
  base: Inventory;
  now: Inventory;
  /** The task had to turn it green, so the tests that failed in it are targets. */
  isTarget: boolean;
  /** Test files that did not load on the base, and that declare tests for a runner. */
  unloaded: string[];
}

export async function inventoryGate(judging: Judging): Promise<GateResult> {
  const { checker, base, reruns, guarded } = judging;
  if (judging.checks.length === 0) return result("skipped", "Not run.");
  const checks: ComparedCheck[] = [];
  for (const check of judging.checks) checks.push(await withEarlierNames(judging, check));
  const unloaded = await unloadedTestFiles(judging);
  const comparisons = (some: ComparedCheck[]) => comparisonsOf(some, reruns, unloaded);
  // What looks wrong may be the repo's habit: names that vary, or tests that write to their fixtures.
  const mayBeUnstable = (each: Comparison) => namesMayVary(each) && compareInventories([each]).outcome === "fail";
  const isGuarded = (path: string) => guarded.includes(path);
  const odd = checks.filter((check) => check.now.rewrote.some(isGuarded) || comparisons([check]).some(mayBeUnstable));
  const again = await checker.runUnstored({ commit: base, setupCommit: base }, odd, { stamped: guarded });
  requireSoundMachine(judging, again);
  const settled = checks.map((check) =>
    withSecondRun(
      check,
      again.find(({ name }) => name === check.name),
    ),
  );
  const rewritten = settled.flatMap(({ base: was, now }) => now.rewrote.filter((path) => !was.rewrote.includes(path)));
  judging.rewritten = [...new Set(rewritten)].filter(isGuarded);
  return compareInventories(comparisons(settled));
}

export function compareInventories(comparisons: Comparison[]): GateResult {
  const known = comparisons.filter(({ base }) => base.length > 0);
  if (known.length === 0) {
    return result("skipped", "The base's output neither names nor counts its tests, so only exit codes were compared.");
  }
  const faults = known.flatMap((each) => {
    const lost = lostTests(each);
    return lost.length > 0
      ? [
          `${each.label}:\n${listed(
            lost.map((line) => `- ${line}`),
            "\n",
          )}`,
        ]
      : [];
  });
  if (faults.length === 0) return result("pass", ...known.map(summarize));
  return result("fail", ...faults, "Each of these tests must still run under its name, and pass.");
}

function summarize({ label, base, now, isTarget }: Comparison): string {
  const passing = `${totalOf(now, "passed")} passing, ${totalOf(base, "passed")} on the base`;
  if (!namesTests(base)) return `${label}: ${passing}. The runner names no tests, so only counts were compared.`;
  const targets = base.flatMap(({ name, failed }) => (isTarget && failed > 0 && name) || []);
  return `${label}: ${passing}, each by name.${targets.length > 0 ? ` Now passing: ${listed(targets)}.` : ""}`;
}

function lostTests({ base: named, now, isTarget, unloaded }: Comparison): string[] {
  // Some reporters name a test only while it fails.
  const onlyCounts = !namesTests(now) && totalOf(now, "passed") > 0 && totalOf(named, "passed") === 0;
  const base = onlyCounts ? named.map((tally) => ({ ...tally, name: null })) : named;
  const current = new Map(now.map((tally) => [tally.name, tally]));
  const lost = base.flatMap((was) => {
    if (was.name === null) return [];
    const is = current.get(was.name) ?? emptyTally(was.name);
    const due = was.passed + (isTarget ? was.failed : 0);
    const failures = is.failed + is.broken;
    const mayFail = isTarget ? 0 : was.failed + was.broken;
    if (is.passed >= due && (failures <= mayFail || (!isTarget && was.passed + was.script === 0))) return [];
    const history = was.failed + was.broken > 0 ? "failed on the base" : "passed on the base";
    if (failures > 0) return [`"${was.name}" ${history} and is reported as failing`];
    if (is.skipped > was.skipped) return [`"${was.name}" ${history} and is now skipped`];
    if (is.passed > 0) return [`"${was.name}" is reported passing ${counted(is.passed, "time")}, and ${due} are due`];
    return [`"${was.name}" ${history} and is no longer reported`];
  });
  const due = isTarget ? totalOf(base, "passed", "failed") : totalOf(base, "passed");
  const passed = totalOf(now, "passed");
  if (base.some(({ name }) => name === null) && passed < due && lost.length === 0) {
    lost.push(`${counted(passed, "test")} reported passing, and ${due} are due (the runner gives only counts)`);
  }
  if (!isTarget || lost.length > 0) return lost;
  if (now.length === 0) return ["the runner reported on the base, and now reports nothing"];
  return unloaded
    .filter((file) => isSilent(file, now))
    .map((file) => `${file} did not load on the base, and now reports no passing test`);
}

/** Node reports such a file as a script. Other runners put a test's file at the start of its name. */
function isSilent(file: string, now: Inventory): boolean {
  if (now.some(({ name, script }) => name === file && script > 0)) return true;
  const byFile = now.filter(({ name }) => RUNNERS.some(({ filePrefix }) => filePrefix?.test(name ?? "")));
  if (byFile.length === 0)
    return RUNNERS.some(({ filePrefix }) => filePrefix?.test(`${file}::`)) && totalOf(now, "passed") === 0;
  return !file.startsWith("/") && !byFile.some(({ name, passed }) => passed > 0 && name?.startsWith(file));
}

/** Whether names went and others came, as when a name holds a time or a port. A second run of the base tells. */
function namesMayVary({ base, now }: Comparison): boolean {
  const [before, after] = [new Set(base.map(({ name }) => name)), new Set(now.map(({ name }) => name))];
  return base.some(({ name }) => !after.has(name)) && now.some(({ name, script }) => !before.has(name) && script === 0);
}

/** Tests whose names differ between two runs of one commit can only be counted. */
function withSecondRun(check: ComparedCheck, second: CheckRun | undefined): ComparedCheck {
  if (!second) return check;
  const first = check.base.inventory;
  const again = new Set(second.inventory.map(({ name }) => name));
  const isSameRun = totalOf(first, "passed", "failed") === totalOf(second.inventory, "passed", "failed");
  const inventory = first.map((tally) => (!isSameRun || again.has(tally.name) ? tally : { ...tally, name: null }));
  return { ...check, base: { ...check.base, inventory, rewrote: second.rewrote } };
}

const MAX_UNLOADED_FILES = 100;

/** Their tests have no names on the base, so only their text shows that they have any. */
async function unloadedTestFiles({ checker, base, checks }: Judging): Promise<string[]> {
  const names = checks
    .flatMap((check) => check.base.inventory)
    .flatMap(({ name, broken }) => (broken > 0 && name) || []);
  const unloaded: string[] = [];
  for (const name of names.filter((each) => /^\S+\.\w+$/.test(each)).slice(0, MAX_UNLOADED_FILES)) {
    const text = await readFileAt(checker.mirror, base, name.replace(`${WORKTREE_PATH}/`, ""));
    if (RUNNERS.some(({ declares }) => declares?.test(text ?? ""))) unloaded.push(name);
  }
  return unloaded;
}

/** Both runs count: an added test could otherwise stand in for an old one of the same name. */
function comparisonsOf(checks: ComparedCheck[], reruns: Rerun[], files: string[]): Comparison[] {
  return checks.flatMap((check) => {
    const unloaded = check.isSingleTest
      ? []
      : files.filter((file) => check.base.inventory.some(({ name }) => name === file));
    const shared = { base: check.base.inventory, isTarget: passes(check, check.now), unloaded };
    const rerun = reruns.filter(({ check: { name }, run }) => name === check.name && run.outcome === "pass");
    return [
      { ...shared, label: `"${check.name}"`, now: check.now.inventory },
      ...rerun.map(({ run }) => ({
        ...shared,
        label: `"${check.name}" with the base's judge files`,
        now: run.inventory,
      })),
    ];
  });
}
