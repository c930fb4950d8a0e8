import { isProblem, Setback } from "#shared/base/problem.js";
import type { Cause, Gate, Judgement } from "#shared/domain/verdict.js";
import { changesBetween } from "#shared/git/diff.js";
import { cause, causesOf, isDependencyChange } from "./approvals.js";
import { type ComparedCheck, isMended, mustPass } from "./criteria.js";
import { readChange } from "./files/changed-files.js";
import { changeGate } from "./gates/change.js";
import { checksGate } from "./gates/checks.js";
import { type GateResult, type JudgeRequest, type Judging, listed, result } from "./gates/gate.js";
import { inventoryGate } from "./gates/inventory.js";
import { sameJudgeGate } from "./gates/same-judge.js";

interface GateRow {
  name: string;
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

/** Two commits in, a verdict out. It throws a Setback where a later try may give one. */
export async function judge(request: JudgeRequest): Promise<Judgement> {
  const ran: Gate[] = [];
  try {
    return await runGates(request, ran);
  } catch (error) {
    if (isProblem(error) && !(error instanceof Setback)) return verdict("error", ran, error.message);
    throw error;
  }
}

async function runGates(request: JudgeRequest, ran: Gate[]): Promise<Judgement> {
  const { checker, base, candidate, dependenciesApproved } = request;
  await checker.mirror.ensure(base);
  const changes = await changesBetween(checker.mirror, base, candidate);
  if (changes.length > MAX_CHANGED_FILES) {
    const evidence = `It changes ${changes.length} files, over the limit of ${MAX_CHANGED_FILES}. Leave out generated files.`;
    return failure([{ name: "change", outcome: "fail", evidence }]);
  }
  const change = await readChange(checker.mirror, checker.repo, { base, candidate, changes });
  const dependencies = change.files.filter(isDependencyChange).map(({ path }) => path);
  const setupCommit = dependencies.length > 0 ? candidate : base;
  const judging: Judging = { ...request, ...change, setupCommit, checks: [], reruns: [], rewritten: [] };

  for (const { name, run, runsCode, mayBeWaived } of GATES) {
    if (runsCode && dependencies.length > 0 && !dependenciesApproved) {
      const lead = "It changes dependencies, and installing them runs code with the network";
      return waiting(ran, cause("dependencies", lead, dependencies));
    }
    const gate = { name, ...(await run(judging)) };
    ran.push(gate);
    if (gate.outcome === "fail" && !mayBeWaived) return failure(ran, stillRedOf(judging));
  }

  const stillRed = stillRedOf(judging);
  const failed = ran.filter(({ outcome }) => outcome === "fail").map(title);
  if (failed.length > 0 && !allowsWaivers(judging)) return failure(ran, stillRed);
  const causes = await causesOf(judging, failed);
  if (causes.length > 0) return waiting(ran, causes, stillRed);
  const held =
    failed.length > 0
      ? `The checks pass, and the plan allows failing the ${listed(failed, " and ")} gate.`
      : "Every gate holds.";
  const caveat = stillRed.length > 0 ? ` Still red, as on the base: ${listed(stillRed)}.` : "";
  return verdict("pass", ran, held + caveat, stillRed);
}

function allowsWaivers({ purpose, checks }: Judging): boolean {
  if (purpose !== "unknown") return purpose === "other";
  const skipsMore = ({ base, now }: ComparedCheck) => {
    const ran = new Set(base.inventory.flatMap(({ name, passed, failed }) => (passed + failed > 0 ? name : [])));
    const skipped = now.inventory.filter(({ name, skipped, passed }) => skipped > 0 && passed === 0 && ran.has(name));
    return skipped.length > 0;
  };
  return !checks.some((check) => isMended(check) || skipsMore(check));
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
  return { outcome, gates, causes: [], still_red: stillRed, reason };
}
