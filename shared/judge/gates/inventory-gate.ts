import { counted } from "#shared/base/text.js";
import type { Gate } from "#shared/domain/verdict.js";
import { emptyTally, type Inventory, namesTests, totalOf } from "../checks/inventory/inventory.js";
import { gate, listed } from "./evidence.js";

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

export function inventoryGate(comparisons: Comparison[]): Gate {
  const known = comparisons.filter(({ base }) => base.length > 0);
  if (known.length === 0) {
    return gate(
      "inventory",
      "skipped",
      "The base's output neither names nor counts its tests, so only exit codes were compared.",
    );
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
  if (faults.length === 0) return gate("inventory", "pass", ...known.map(summarize));
  return gate("inventory", "fail", ...faults, "Each of these tests must still run under its name, and pass.");
}

function summarize({ label, base, now, isTarget }: Comparison): string {
  const passing = `${totalOf(now, "passed")} passing, ${totalOf(base, "passed")} on the base`;
  if (!namesTests(base)) return `${label}: ${passing}. The runner names no tests, so only counts were compared.`;
  const targets = base.flatMap(({ name, failed }) => (isTarget && failed > 0 && name) || []);
  return `${label}: ${passing}, each by name.${targets.length > 0 ? ` Now passing: ${listed(targets)}.` : ""}`;
}

function lostTests({ base, now, isTarget, unloaded }: Comparison): string[] {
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
  const byFile = now.filter(({ name }) => /^\S+\.(py::|[cm]?[jt]sx? > )/.test(name ?? ""));
  if (byFile.length === 0) return file.endsWith(".py") && totalOf(now, "passed") === 0;
  return !file.startsWith("/") && !byFile.some(({ name, passed }) => passed > 0 && name?.startsWith(file));
}

/** Whether names went and others came, as when a name holds a time or a port. A second run of the base tells. */
export function namesMayVary({ base, now }: Comparison): boolean {
  const [before, after] = [new Set(base.map(({ name }) => name)), new Set(now.map(({ name }) => name))];
  return base.some(({ name }) => !after.has(name)) && now.some(({ name, script }) => !before.has(name) && script === 0);
}

/** Tests whose names differ between two runs of one commit can only be counted. */
export function withStableNames(first: Inventory, second: Inventory): Inventory {
  if (totalOf(first, "passed", "failed") !== totalOf(second, "passed", "failed")) return first;
  const again = new Set(second.map(({ name }) => name));
  return first.map((tally) => (again.has(tally.name) ? tally : { ...tally, name: null }));
}
