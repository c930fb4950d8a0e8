import { Problem } from "#shared/base/problem.js";
import { counted } from "#shared/base/text.js";
import type { Capture } from "../checks/captures.js";
import { describeCount } from "../checks/reruns.js";
import type { CheckRun } from "../checks/run-check.js";
import { type ComparedCheck, criteriaOf, describeRun, mustPass, passes } from "../criteria.js";
import { steadied } from "./flaky.js";
import { checkoutOf, fitted, type GateResult, type Judging, listed, requireSoundMachine, result } from "./gate.js";

export async function checksGate(judging: Judging): Promise<GateResult> {
  const { checker, base, plan, guarded, files } = judging;
  const criteria = criteriaOf(plan, checker.repo);
  const onBase = await checker.runTrusted(base, criteria, { watched: true });
  requireSoundMachine({ ...judging, setupCommit: base }, onBase);
  const changed = files.filter(({ status }) => status !== "deleted").map(({ path }) => path);
  const watched = {
    stamped: [...new Set([...guarded, ...changed])],
    compared: [...changed, ...(judging.compared ?? [])],
  };
  const onCandidate = await checker.runUnstored(checkoutOf(judging), criteria, watched);
  requireSoundMachine(judging, onCandidate);
  judging.checks = criteria.flatMap((criterion, index) => {
    const [was, now] = [onBase[index], onCandidate[index]];
    return was && now ? [{ ...criterion, base: was, now }] : [];
  });
  const dead = unrunnable(judging.checks);
  if (dead) throw new Problem(dead.reason);
  const settled = [];
  for (const check of judging.checks) settled.push(await steadied(judging, check));
  judging.checks = settled.map(({ check }) => check);
  const faults = settled.flatMap(({ fault }) => fault ?? []);
  const { outcome, evidence } = faults.length > 0 ? result("fail", ...faults) : compare(judging.checks);
  const flaky = judging.flaky.length > 0 ? `Flaky on the base: ${listed(judging.flaky.map(describeCount), "; ")}.` : "";
  const compared = result(outcome, evidence, ...settled.flatMap(({ notes }) => notes), flaky);
  return compared.outcome !== "fail" && plan.success?.visual_capture ? withCaptures(compared, judging) : compared;
}

/** A check that runs on neither commit blocks the verdict if it is needed, or if nothing else vouches for the change. */
function unrunnable(checks: ComparedCheck[]): CheckRun | undefined {
  const dead = checks.filter(({ base, now }) => base.outcome === "error" && now.outcome === "error");
  const isVouchedFor = checks.some(mustPass);
  return dead.find(
    ({ isPlanned, name }) => isPlanned || !isVouchedFor || (name === "test" && !checks.some((each) => each.isPlanned)),
  )?.base;
}

/** A hang or a lost script is no way to stay red. */
const stoppedRunning = ({ base, now }: ComparedCheck) => base.outcome === "fail" && now.outcome === "error";

function compare(checks: ComparedCheck[]): GateResult {
  if (checks.length === 0) return result("skipped", "The repo has no checks.");
  const red = checks.filter((check) => !passes(check, check.now));
  const failures = red
    .filter((check) => mustPass(check) || stoppedRunning(check))
    .map((check) => {
      const why = check.isPlanned
        ? "must pass and does not"
        : mustPass(check)
          ? "was green on the base and is now red"
          : "ran to its end on the base and now does not";
      return `"${check.name}" ${why}: ${describeRun(check, check.now)}`;
    });
  if (failures.length > 0) return result("fail", ...fitted(failures));
  const green = checks.filter((check) => !red.includes(check));
  const names = green.map((check) => (passes(check, check.base) ? check.name : `${check.name} (not on the base)`));
  const others = red.map(({ name, base }) =>
    base.outcome === "error"
      ? `"${name}" cannot run on the base either: ${base.reason}`
      : `"${name}" was red on the base and stays red.`,
  );
  return result("pass", green.length > 0 ? `Passing: ${listed(names)}.` : "No check is green.", ...others);
}

/** Adds the capture criterion to a checks gate that holds so far. The base need not give images: its page may be new. */
async function withCaptures(checks: GateResult, judging: Judging): Promise<GateResult> {
  const { checker, base, saveCapture } = judging;
  const { capture, name } = checker.repo;
  if (!capture)
    throw new Problem(
      `The plan asks for \`visual_capture\`, but repo "${name}" has no \`capture\`.`,
      "Add one to the config.",
    );
  const before = await checker.capture({ commit: base, setupCommit: base }, capture);
  const after = await checker.capture(checkoutOf(judging), capture);
  requireSoundMachine(judging, [after.run]);
  if (before.run.outcome === "error" && after.run.outcome === "error") throw new Problem(after.run.reason);
  for (const [side, { captures }] of Object.entries({ before, after })) {
    for (const each of captures) if ("png" in each) await saveCapture?.(`${side}-${each.name}`, each.png);
  }
  const faults =
    after.run.outcome === "pass"
      ? imageFaults(before.captures, after.captures)
      : [`${after.run.reason}\n${after.run.output}`];
  const images = (captures: Capture[]) => captures.filter((each) => "png" in each).length;
  const summary = `Captured ${counted(images(after.captures), "image")} (${listed(after.captures.map((each) => each.name))}), and ${images(before.captures)} on the base.`;
  return faults.length > 0
    ? result("fail", "The capture gave no usable images:", ...fitted(faults))
    : result("pass", checks.evidence, summary);
}

function imageFaults(before: Capture[], after: Capture[]): string[] {
  if (after.length === 0) return ["It wrote no PNG file into $NIGHTKEEP_CAPTURE_DIR."];
  const isBlank = (capture: Capture) => "png" in capture && capture.isBlank;
  // One view of several may be empty by design, but then it was empty before.
  const mayBeBlank = ({ name }: Capture) =>
    !after.every(isBlank) && before.some((old) => old.name === name && isBlank(old));
  return after.flatMap((capture) => {
    if ("fault" in capture) return [`${capture.name} ${capture.fault}.`];
    return capture.isBlank && !mayBeBlank(capture) ? [`${capture.name} is blank: all of it has one colour.`] : [];
  });
}
