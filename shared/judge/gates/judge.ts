import { isProblem } from "#shared/base/problem.js";
import type { Plan } from "#shared/domain/plan.js";
import { type Cause, type Gate, gateNames, type Judgement } from "#shared/domain/verdict.js";
import { changesBetween } from "#shared/git/diff.js";
import type { Checker } from "../checks/checker.js";
import { cause, fileCauses, isDependencyChange } from "./causes.js";
import { changeGate } from "./change-gate.js";
import { isStatic, mustPass, passes } from "./criteria.js";
import { gate, listed } from "./evidence.js";
import { filesOf, readChangedFiles, rolesOf } from "./files/changed-files.js";
import { runGates } from "./run-gates.js";
import { findTampering } from "./tampering.js";
import type { SaveCapture } from "./visual.js";

export interface JudgeRequest {
  checker: Checker;
  /** A commit of the watched branch. */
  base: string;
  /** Already in the mirror. Only its tree is judged, so only its tree may be offered, not the commits before it. */
  candidate: string;
  plan: Plan;
  /** The task is to mend a red check, so it may not do that by changing the check. */
  isFix: boolean;
  /** A person approved this very candidate's dependencies, so `setup` may run on it. */
  dependenciesApproved: boolean;
  /** Names are `before-<name>.png` and `after-<name>.png`, in letters, digits and `_-.`. */
  saveCapture: SaveCapture;
}

const MAX_CHANGED_FILES = 5000;

export async function judge(request: JudgeRequest): Promise<Judgement> {
  try {
    return await weigh(request);
  } catch (error) {
    if (isProblem(error)) return verdict("error", [], error.message);
    throw error;
  }
}

async function weigh({
  checker,
  base,
  candidate,
  plan,
  isFix,
  dependenciesApproved,
  saveCapture,
}: JudgeRequest): Promise<Judgement> {
  const { mirror, repo } = checker;
  await mirror.ensure(base);
  const changes = await changesBetween(mirror, base, candidate);
  if (changes.length > MAX_CHANGED_FILES) {
    return failure([
      gate(
        "change",
        "fail",
        `It changes ${changes.length} files, over the limit of ${MAX_CHANGED_FILES}. Leave out generated files.`,
      ),
    ]);
  }
  const [baseFiles, candidateFiles] = await Promise.all([filesOf(mirror, base), filesOf(mirror, candidate)]);
  const roleOf = await rolesOf(repo, baseFiles);
  const files = await readChangedFiles(changes, roleOf, baseFiles, candidateFiles);
  const change = await changeGate(files, plan.agent?.scope ?? [], baseFiles, candidateFiles);
  if (change.outcome === "fail") return failure([change]);

  const dependencies = files.filter(isDependencyChange).map(({ path }) => path);
  if (dependencies.length > 0 && !dependenciesApproved) {
    return waiting(
      [change],
      cause("dependencies", "It changes dependencies, and installing them runs code with the network", dependencies),
    );
  }

  const hearing = { checker, base, candidate, setupCommit: dependencies.length > 0 ? candidate : base, files };
  const guarded = [...baseFiles.paths].filter(
    (path) => candidateFiles.paths.has(path) && ["test", "config"].includes(roleOf(path)),
  );
  const findings = await runGates(hearing, plan, guarded, saveCapture);
  if ("error" in findings) return verdict("error", [change], findings.error);

  const { trials, rewritten } = findings;
  const gates = [change, ...findings.gates];
  const stillRed = trials
    .filter((trial) => !mustPass(trial) && trial.base.outcome === "fail" && !passes(trial, trial.now))
    .map(({ name }) => name);
  const failed = gates.filter(({ outcome }) => outcome === "fail");
  if (failed.some(({ name }) => isFix || name === "checks")) return failure(gates, stillRed);

  const mayEditTests = !isFix && plan.success?.may_edit_tests === true;
  const mendsStaticCheck = trials.some(
    (trial) => isStatic(trial, repo) && trial.base.outcome === "fail" && trial.now.outcome === "pass",
  );
  const tampering = [
    ...findTampering(files, { suppressions: mendsStaticCheck }),
    ...rewritten.map((path) => `${path} is written to while the checks run`),
  ];
  const causes: Cause[] = [
    ...cause("tampering", "It looks like tampering with the checks", tampering),
    ...cause(
      "needs_test_edits",
      "It does not pass by the base's tests alone, as after a rename. Failed gates",
      mayEditTests ? [] : failed.map(title),
    ),
    ...fileCauses(files, { protect: repo.protect, mayEditTests }),
    ...(trials.length === 0
      ? [{ label: "no_checks" as const, detail: "The repo has no checks, so nothing vouches for the change." }]
      : []),
  ];
  if (causes.length > 0) return waiting(gates, causes, stillRed);
  const held =
    failed.length > 0
      ? `The checks pass, and the plan allows failing the ${listed(failed.map(title), " and ")} gate.`
      : "Every gate holds.";
  return verdict(
    "pass",
    gates,
    stillRed.length > 0 ? `${held} Still red, as on the base: ${listed(stillRed)}.` : held,
    stillRed,
  );
}

const title = ({ name }: Gate) => name.replace("_", " ");

function failure(gates: Gate[], stillRed: string[] = []): Judgement {
  const reasons = gates
    .filter(({ outcome }) => outcome === "fail")
    .map((each) => `The ${title(each)} gate failed: ${headline(each.evidence)}`);
  return verdict("fail", gates, reasons.join(" "), stillRed);
}

/** The first line, with the first item if it opens a list. */
function headline(evidence: string): string {
  const [first = "", second = ""] = evidence.split("\n", 2);
  const line = first.endsWith(":") ? `${first} ${second.replace(/^- /, "")}` : first;
  return line.length > 300 ? `${line.slice(0, 300)}…` : line.replace(/\.?$/, ".");
}

function waiting(gates: Gate[], causes: Cause[], stillRed: string[] = []): Judgement {
  return { ...verdict("approval", gates, causes.map(({ detail }) => headline(detail)).join(" "), stillRed), causes };
}

function verdict(outcome: Judgement["outcome"], ran: Gate[], reason: string, stillRed: string[] = []): Judgement {
  const gates = gateNames.map((name) => ran.find((each) => each.name === name) ?? gate(name, "skipped", "Not run."));
  return { outcome, gates, causes: [], still_red: stillRed, reason };
}
