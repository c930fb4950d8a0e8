import { Problem } from "#shared/base/problem.js";
import { counted } from "#shared/base/text.js";
import type { Gate } from "#shared/domain/verdict.js";
import type { Capture } from "../checks/captures.js";
import type { CheckRun } from "../checks/run-check.js";
import { fitted } from "./checks-gate.js";
import { gate, listed } from "./evidence.js";
import type { Hearing } from "./same-judge-gate.js";

export type SaveCapture = (name: string, png: Uint8Array) => Promise<unknown>;

/** Adds the capture criterion to a checks gate that holds so far. The base need not give images: its page may be new. */
export async function withCaptures(
  checks: Gate,
  hearing: Hearing,
  save: SaveCapture,
): Promise<{ gate: Gate; base: CheckRun; now: CheckRun }> {
  const { checker, base, candidate, setupCommit } = hearing;
  const { capture, name } = checker.repo;
  if (!capture)
    throw new Problem(
      `The plan asks for \`visual_capture\`, but repo "${name}" has no \`capture\`.`,
      "Add one to the config.",
    );
  const before = await checker.capture({ commit: base, setupCommit: base }, capture);
  const after = await checker.capture({ commit: candidate, setupCommit }, capture);
  for (const [side, { captures }] of Object.entries({ before, after })) {
    for (const each of captures) if ("png" in each) await save(`${side}-${each.name}`, each.png);
  }
  const faults =
    after.run.outcome === "pass"
      ? imageFaults(before.captures, after.captures)
      : [`${after.run.reason}\n${after.run.output}`];
  const images = (captures: Capture[]) => captures.filter((each) => "png" in each).length;
  const summary = `Captured ${counted(images(after.captures), "image")} (${listed(after.captures.map((each) => each.name))}), and ${images(before.captures)} on the base.`;
  const outcome =
    faults.length > 0
      ? gate("checks", "fail", "The capture gave no usable images:", ...fitted(faults))
      : gate("checks", "pass", checks.evidence, summary);
  return { gate: outcome, base: before.run, now: after.run };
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
