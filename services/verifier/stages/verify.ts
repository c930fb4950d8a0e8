import { Setback } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import type { LabelledText, Task } from "#shared/domain/task/task.js";
import { areDependenciesApproved } from "#shared/domain/task/verdicts.js";
import type { Judgement } from "#shared/domain/verdict.js";
import { patchBetween } from "#shared/git/diff.js";
import { judgeWithoutOutput } from "#shared/judge/check-output.js";
import { bisect, findGreen } from "#shared/judge/checks/bisect.js";
import { runOne } from "#shared/judge/checks/checker.js";
import { failingIn } from "#shared/judge/checks/reruns.js";
import { listed } from "#shared/judge/gates/gate.js";
import { saveArtifact } from "#shared/store/artifacts.js";
import { bumpOn } from "#shared/store/bump.js";
import { flakyTestsOf, rememberFlaky } from "#shared/store/flaky-tests.js";
import { clearRepoTrouble, raiseRepoTrouble } from "../repo-troubles.js";
import { placeOf, type TaskToCheck } from "./claimed-task.js";
import { bringIn } from "./remote-faults.js";

const MAX_DIFF_CHARS = 8000;

/** Judges the task's candidate. After a pass it is in the publish stage. */
export async function verify(claimed: TaskToCheck): Promise<void> {
  const { context, held, checker } = claimed;
  const { task } = held;
  if (!task.base) throw new Error(`Task ${task.id} has reached the verifier without a base`);
  const { bus, clock } = context;
  const { fix } = task;
  const base = task.base.commit;
  const submitted = await bringIn(claimed, base, task.work);
  // A check that passes without the change proves nothing about it.
  if (fix && (await runOne(checker, base, fix.check)).outcome === "pass")
    return claimed.cancel(`The check ${fix.check} is green by now, on ${placeOf(task.base)}.`);
  const isTestOutdated = [task.claim, task.revising?.standing.claim].some((claim) => claim?.kind === "outdated_test");
  const captures = new Map<string, string>();
  const { judgement, candidate, dropped } = await judgeWithoutOutput({
    checker,
    base,
    candidate: submitted,
    willBePushed: true,
    lastGreen: fix?.last_green,
    flakyTests: await flakyTestsOf(bus, task.repo, clock.now()),
    explainOutdatedTest: fix && isTestOutdated ? () => explainOutdatedTest(claimed, fix, base) : undefined,
    plan: task.plan,
    purpose: task.fix ? "fix" : "other",
    dependenciesApproved: areDependenciesApproved(task),
    bumped: (await bumpOn(bus, checker.mirror, task.bump, base))?.dependencies,
    async saveCapture(name, png) {
      captures.set(name, await saveArtifact(bus, task.id, "capture", png));
    },
  }).catch(async (error) => {
    if (error instanceof Setback) await raiseRepoTrouble(context, task.repo, "verify", error.message);
    throw error;
  });
  held.signal.throwIfAborted();
  await clearRepoTrouble(context, task.repo, "verify");

  await rememberFlaky(bus, task.repo, judgement.flaky, clock.now());
  if (dropped.length > 0) await claimed.note(`Left out, because the checks write them: ${listed(dropped)}.`);
  const work = dropped.length > 0 ? await claimed.saveWork(base, candidate) : undefined;
  const evidence = judgement.outcome === "fail" ? await rejectedDiff(claimed, judgement, base, candidate) : [];
  const gates = judgement.gates.filter(({ outcome }) => outcome !== "skipped");
  await claimed.note(
    `Gates: ${gates.map(({ name, outcome }) => `${name} ${outcome}`).join(", ") || "none ran"}. ${judgement.reason}`,
  );
  await claimed.apply({
    type: "judged",
    judgement,
    captures: Array.from(captures, ([name, blob]) => ({ name, blob })),
    evidence,
    work,
  });
  for (const { name, outcome } of gates) context.metrics.add("nightkeep_gates_total", { gate: name, outcome });
  context.log.info({ task: task.id, repo: task.repo, outcome: judgement.outcome }, judgement.reason);
}

/** A check that was red when it was first seen has not been bisected yet. */
async function explainOutdatedTest(
  { checker }: TaskToCheck,
  { check, breakage }: NonNullable<Task["fix"]>,
  base: string,
) {
  if (breakage) return breakage.replace(/\.$/, "");
  const tests = failingIn(await runOne(checker, base, check));
  const green = (await findGreen(checker, check, base, tests)) ?? base;
  return (await bisect(checker, check, green, base, tests)).summary.replace(/\.$/, "");
}

/** A diff that the change gate refused may hold a secret, so it is not passed on to a model. */
async function rejectedDiff(
  { checker }: TaskToCheck,
  { gates, progress }: Judgement,
  base: string,
  candidate: string,
): Promise<LabelledText[]> {
  if (gates.some(({ name, outcome }) => name === "change" && outcome === "fail")) return [];
  const label = progress ? "the change so far" : "the rejected diff";
  return [{ label, text: clip(await patchBetween(checker.mirror, base, candidate), MAX_DIFF_CHARS) }];
}
