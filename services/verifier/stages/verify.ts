import { Setback } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import { areDependenciesApproved } from "#shared/domain/task/stages.js";
import type { LabelledText, Task } from "#shared/domain/task/task.js";
import type { Judgement } from "#shared/domain/verdict.js";
import { patchBetween } from "#shared/git/diff.js";
import { judge } from "#shared/judge/judge.js";
import { saveArtifact } from "#shared/store/artifacts.js";
import { clearRepoTrouble, raiseRepoTrouble } from "../repo-troubles.js";
import type { TaskToCheck } from "./claimed-task.js";
import { bringIn } from "./remote-faults.js";

const MAX_DIFF_CHARS = 8000;

/** Judges the task's candidate. After a pass it is in the publish stage. */
export async function verify(claimed: TaskToCheck): Promise<void> {
  const { context, held, checker } = claimed;
  const { task } = held;
  if (!task.base) throw new Error(`Task ${task.id} has reached the verifier without a base`);
  const base = task.base.commit;
  const candidate = await bringIn(claimed, base, task.work);
  const captures: Task["captures"] = [];
  const judgement = await judge({
    checker,
    base,
    candidate,
    plan: task.plan,
    purpose: task.fix ? "fix" : "other",
    dependenciesApproved: areDependenciesApproved(task),
    async saveCapture(name, png) {
      captures.push({ name, blob: await saveArtifact(context.bus, task.id, "capture", png) });
    },
  }).catch(async (error) => {
    if (error instanceof Setback) await raiseRepoTrouble(context, task.repo, "verify", error.message);
    throw error;
  });
  held.signal.throwIfAborted();
  await clearRepoTrouble(context, task.repo, "verify");

  const evidence = judgement.outcome === "fail" ? await rejectedDiff(claimed, judgement, base, candidate) : [];
  const gates = judgement.gates.filter(({ outcome }) => outcome !== "skipped");
  await claimed.note(
    `Gates: ${gates.map(({ name, outcome }) => `${name} ${outcome}`).join(", ") || "none ran"}. ${judgement.reason}`,
  );
  await claimed.apply({ type: "judged", judgement, captures, evidence });
  for (const { name, outcome } of gates) context.metrics.add("nightkeep_gates_total", { gate: name, outcome });
  context.log.info({ task: task.id, repo: task.repo, outcome: judgement.outcome }, judgement.reason);
}

/** A diff that the change gate refused may hold a secret, so it is not passed on to a model. */
async function rejectedDiff(
  { checker }: TaskToCheck,
  { gates }: Judgement,
  base: string,
  candidate: string,
): Promise<LabelledText[]> {
  if (gates.some(({ name, outcome }) => name === "change" && outcome === "fail")) return [];
  return [
    { label: "the rejected diff", text: clip(await patchBetween(checker.mirror, base, candidate), MAX_DIFF_CHARS) },
  ];
}
