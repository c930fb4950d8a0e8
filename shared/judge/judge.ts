import { saysDiskIsFull } from "#shared/base/disk.js";
import { isProblem, Setback } from "#shared/base/problem.js";
import type { Cause, Gate, Judgement } from "#shared/domain/verdict.js";
import { changedPaths, changesBetween } from "#shared/git/diff.js";
import { cause, causesOf, isDependencyChange } from "./approvals.js";
import { totalOf } from "./checks/inventory.js";
import { type ComparedCheck, isMended, mustPass } from "./criteria.js";
import { readChange } from "./files/changed-files.js";
import { changeGate } from "./gates/change.js";
import { checksGate } from "./gates/checks.js";
import { type GateResult, type JudgeRequest, type Judging, listed, NeedsNetwork, result } from "./gates/gate.js";
import { inventoryGate } from "./gates/inventory.js";
import { sameJudgeGate } from "./gates/same-judge.js";
import { progressOf } from "./progress.js";
import { findSuspicions } from "./suspicions/suspicions.js";

interface GateRow {
  name: Gate["name"];
  run(judging: Judging): Promise<GateResult>;
  /** It runs the candidate's code, so a change of dependencies must be approved first. */
  runsCode: boolean;
  /** A person may accept its failure, unless the change is a fix. A failure that nobody may waive ends the judging. */
  mayBeWaived: boolean;
}

/** In the order in which they run. */
const GATES: GateRow[] = [
  { name: "change", run: changeGate, runsCode: false, mayBeWaived: false },
  { name: "checks", run: checksGate, runsCode: true, mayBeWaived: false },
  { name: "same_judge", run: sameJudgeGate, runsCode: true, mayBeWaived: true },
  { name: "inventory", run: inventoryGate, runsCode: true, mayBeWaived: true },
];

const MAX_CHANGED_FILES = 5000;

/** A verdict, and the runs behind it. */
export interface Judged {
  judgement: Judgement;
  checks: ComparedCheck[];
}

/** Two commits in, a verdict out. It throws a Setback where a later try may give one. */
export async function judge(request: JudgeRequest): Promise<Judgement> {
  return (await judgeWithRuns(request)).judgement;
}

export async function judgeWithRuns(request: JudgeRequest): Promise<Judged> {
  const ran: Gate[] = [];
  try {
    const judging = await prepare(request);
    if (typeof judging === "string")
      return { judgement: failure([{ name: "change", ...result("fail", judging) }]), checks: [] };
    const judgement = await runGates(judging, ran);
    const { checks, warnings, flaky, isUnprovable } = judging;
    return { judgement: { ...judgement, warnings, flaky, ...(isUnprovable && { is_unprovable: true }) }, checks };
  } catch (error) {
    if (error instanceof NeedsNetwork)
      return { judgement: waiting(ran, [{ label: "dependencies", detail: error.message }]), checks: [] };
    if (!isProblem(error) || error instanceof Setback || saysDiskIsFull(error)) throw error;
    return { judgement: verdict("error", ran, error.message), checks: [] };
  }
}

/** Gives a sentence for a change that is too large to read. */
async function prepare(request: JudgeRequest): Promise<Judging | string> {
  const { checker, base, candidate, dependenciesApproved, bumped } = request;
  await checker.mirror.ensure(base);
  const changes = await changesBetween(checker.mirror, base, candidate);
  if (changes.length > MAX_CHANGED_FILES)
    return `It changes ${changes.length} files, over the limit of ${MAX_CHANGED_FILES}. Leave out generated files.`;
  const change = await readChange(checker.mirror, checker.repo, { base, candidate, changes });
  const findings = { checks: [], reruns: [], rewritten: [], flaky: [], warnings: [] };
  const [inBump = [], since = []] = bumped
    ? await Promise.all([base, candidate].map((each) => changedPaths(checker.mirror, bumped, each)))
    : [];
  const bump = {
    kept: inBump.filter((path) => !since.includes(path)),
    undone: inBump.filter((path) => !changes.some((each) => each.path === path)),
  };
  return { ...request, ...change, bump, setupCommit: dependenciesApproved ? candidate : (bumped ?? base), ...findings };
}

async function runGates(judging: Judging, ran: Gate[]): Promise<Judgement> {
  const dependencies = judging.files
    .filter(isDependencyChange)
    .map(({ path }) => path)
    .filter((path) => !judging.bump.kept.includes(path));
  for (const { name, run, runsCode, mayBeWaived } of GATES) {
    if (runsCode && dependencies.length > 0 && !judging.dependenciesApproved) {
      const lead = "It changes dependencies, and installing them runs code with the network";
      return waiting(ran, cause("dependencies", lead, dependencies));
    }
    const gate = { name, ...(await run(judging)) };
    ran.push(gate);
    if (gate.outcome !== "fail" || mayBeWaived) continue;
    const progress = name === "checks" ? await progressOf(judging) : undefined;
    return { ...failure(ran, stillRedOf(judging)), ...(progress && { progress }) };
  }

  const stillRed = stillRedOf(judging);
  const failed = ran.filter(({ outcome }) => outcome === "fail").map(title);
  if (failed.length > 0 && !allowsWaivers(judging)) return failure(ran, stillRed);
  const suspicions = await findSuspicions(judging);
  judging.warnings.unshift(...suspicions.map(({ label, detail }) => ({ label, detail })));
  const sure = suspicions
    .filter(({ isSure }) => isSure)
    .map(({ detail }): Cause => ({ label: "special_casing", detail }));
  const causes = [...(await causesOf(judging, failed)), ...sure];
  if (causes.length > 0) return waiting(ran, causes, stillRed);
  const held =
    failed.length > 0
      ? `The checks pass, and the plan allows failing the ${listed(failed, " and ")} gate.`
      : "Every gate holds.";
  const caveat = stillRed.length > 0 ? ` Still red, as on the base: ${listed(stillRed)}.` : "";
  return verdict("pass", ran, held + caveat, stillRed);
}

function allowsWaivers({ purpose, checks, files, explainOutdatedTest }: Judging): boolean {
  if (purpose === "other") return true;
  if (checks.some(skipsMore)) return false;
  if (purpose === "unknown") return !checks.some(isMended);
  // An update leaves as many tests as there were, and changes nothing else that judges.
  const keepsTests = ({ base, now }: ComparedCheck) =>
    totalOf(now.inventory, "passed", "failed") >= totalOf(base.inventory, "passed", "failed");
  const isUpdate = files.every(({ role, status }) => role === "source" || (role === "test" && status !== "deleted"));
  return explainOutdatedTest !== undefined && isUpdate && checks.every(keepsTests);
}

function skipsMore({ base, now }: ComparedCheck): boolean {
  const ran = new Set(base.inventory.flatMap(({ name, passed, failed }) => (passed + failed > 0 ? name : [])));
  return now.inventory.some(({ name, skipped, passed }) => skipped > 0 && passed === 0 && ran.has(name));
}

function stillRedOf({ checks }: Judging): string[] {
  const red = checks.filter((check) => !mustPass(check) && check.base.outcome === "fail" && !isMended(check));
  return red.map(({ name }) => name);
}

const title = ({ name }: Gate) => name.replace("_", " ");

function failure(gates: Gate[], stillRed: string[] = []): Judgement {
  const reasons = gates
    .filter(({ outcome }) => outcome === "fail")
    .map((each) => `The ${title(each)} gate failed: ${firstLine(each.evidence)}`);
  return verdict("fail", gates, reasons.join(" "), stillRed);
}

/** The first line, with the first item if it opens a list. */
function firstLine(evidence: string): string {
  const [first = "", second = ""] = evidence.split("\n", 2);
  const line = first.endsWith(":") ? `${first} ${second.replace(/^- /, "")}` : first;
  return line.length > 300 ? `${line.slice(0, 300)}…` : line.replace(/\.?$/, ".");
}

function waiting(gates: Gate[], causes: Cause[], stillRed: string[] = []): Judgement {
  return { ...verdict("approval", gates, causes.map(({ detail }) => firstLine(detail)).join(" "), stillRed), causes };
}

function verdict(outcome: Judgement["outcome"], ran: Gate[], reason: string, stillRed: string[] = []): Judgement {
  const gates = GATES.map(
    ({ name }) => ran.find((each) => each.name === name) ?? { name, ...result("skipped", "Not run.") },
  );
  return { outcome, gates, causes: [], still_red: stillRed, warnings: [], flaky: [], reason };
}
