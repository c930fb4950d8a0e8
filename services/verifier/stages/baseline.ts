import { requirePushable } from "#shared/app/push-obstacles.js";
import { Problem, Setback } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import type { CheckResult } from "#shared/domain/check.js";
import { branchOf, type Task } from "#shared/domain/task/task.js";
import type { TestCount } from "#shared/domain/verdict.js";
import { patchBetween } from "#shared/git/diff.js";
import type { Head } from "#shared/git/remote.js";
import { bisect } from "#shared/judge/checks/bisect.js";
import { runOne } from "#shared/judge/checks/checker.js";
import { blamingMachine } from "#shared/judge/checks/machine-fault.js";
import { countFailures, describeCount, type TestName } from "#shared/judge/checks/reruns.js";
import type { CheckRun } from "#shared/judge/checks/run-check.js";
import { criteriaOf, isStatic } from "#shared/judge/criteria.js";
import { listed } from "#shared/judge/gates/gate.js";
import { bumpOn } from "#shared/store/bump.js";
import { flakyTestsOf, rememberFlaky } from "#shared/store/flaky-tests.js";
import { sendNotice } from "#shared/store/notices.js";
import { askForChecks } from "#shared/store/repos.js";
import { raiseRepoTrouble } from "../repo-troubles.js";
import { placeOf, type TaskToCheck } from "./claimed-task.js";
import { failureEvidence, smallParts } from "./failure-evidence.js";
import { prepareRevision } from "./prepare-revision.js";
import { fetchHead, onRemote } from "./remote-faults.js";

type Fix = NonNullable<Task["fix"]>;

const MAX_QUOTED_CHARS = 4000;

/** Pins the base, and makes sure that an agent's work on it can be judged before any is paid for. */
export async function takeBaseline(claimed: TaskToCheck): Promise<void> {
  const { fix, plan, repo, revising, bump } = claimed.held.task;
  const { checker } = claimed;
  const base = await fetchHead(claimed);
  if (!base) throw new Problem(`Repo "${repo}" has no commits yet.`, "Push one, then retry the task.");
  await claimed.note(`The base is ${placeOf(base)}.`);

  const criteria = criteriaOf(plan, checker.repo);
  const checks = criteria.filter(({ isSingleTest }) => !isSingleTest);
  const broken = (await checker.runTrusted(base.commit, checks, { watched: true })).find(isError);
  if (broken?.is_outage) throw new Setback(broken.reason);
  if (broken) return cannotCheck(claimed, broken);
  if (fix && revising && (await runOne(checker, base.commit, fix.check)).outcome === "pass")
    return claimed.cancel(`The check ${fix.check} is green by now, on ${placeOf(base)}.`);
  if (fix && !revising) return diagnose(claimed, fix, base);
  await lookForObstacles(claimed, base);
  if (revising) return prepareRevision(claimed, revising, base);
  const bumped = await bumpOn(claimed.context.bus, checker.mirror, bump, base.commit);
  if (bump && !bumped)
    return claimed.cancel(`The bump conflicts with ${placeOf(base)}, so the bot must rebase it first.`);
  const start = bumped && (await claimed.saveWork(base.commit, bumped.whole));
  await claimed.apply({ type: "baseline_taken", base, context: [], start });
}

/** Where no push could succeed, the task waits until the owner has mended that. */
async function lookForObstacles(claimed: TaskToCheck, base: Head): Promise<void> {
  const { context, held, repo, mirror } = claimed;
  if (context.config.mode === "observe") return;
  const branch = branchOf(held.task, repo.offers.branchPrefix);
  await onRemote(claimed, "ready", () => requirePushable(mirror, repo, base.commit, branch, held.signal));
}

const isError = ({ outcome }: CheckResult) => outcome === "error";

async function cannotCheck(claimed: TaskToCheck, { name, reason }: CheckResult): Promise<void> {
  const trouble = await raiseRepoTrouble(claimed.context, claimed.held.task.repo, "checks", `${name}: ${reason}`);
  await claimed.apply({
    type: "fail",
    reason: `No agent was started, because a check cannot run. ${name}: ${reason}`,
    trouble,
  });
}

async function diagnose(claimed: TaskToCheck, fix: Fix, base: Head): Promise<void> {
  const { checker } = claimed;
  const result = await blamingMachine(
    checker,
    base.commit,
    await runOne(checker, base.commit, fix.check),
    fix.last_green,
  );
  if (result.is_outage) throw new Setback(result.reason);
  if (result.outcome === "error") return cannotCheck(claimed, result);
  if (result.outcome === "pass") return claimed.cancel(`The check ${fix.check} is green by now, on ${placeOf(base)}.`);
  const { steady, flaky } = await reproduce(claimed, base, result);
  if (steady.length === 0) return reportFlaky(claimed, base, result, flaky);

  const tests = steady.map(({ test }) => test);
  const breakage = fix.last_green
    ? await findBreakage(claimed, fix.check, [fix.last_green, base.commit], tests)
    : undefined;
  const finding = `The check ${fix.check} is red on ${placeOf(base)}. ${breakage?.summary ?? result.reason}`;
  const diagnosis = `${finding}\n\n${clip(result.failure ?? result.output, MAX_QUOTED_CHARS)}`.trim();
  await claimed.note(finding);
  if (claimed.context.config.providers.length === 0 && !fix.command) {
    const reason = `${finding} No provider is configured, so no agent can mend it. Add one under [[providers]].`;
    await claimed.apply({ type: "fail", reason, summary: diagnosis });
    return;
  }
  await lookForObstacles(claimed, base);
  const context = failureEvidence(checker.repo, result, tests);
  if (breakage) {
    const patch = smallParts(breakage.patch, result.failure);
    context.push({ label: "the breaking commit", text: `${breakage.summary}\n${patch}`.trim() });
  }
  if (flaky.length > 0)
    context.push({ label: "flaky tests, which are not yours to mend", text: flaky.map(describeCount).join("\n") });
  await claimed.apply({ type: "baseline_taken", base, context, diagnosis, breakage: breakage?.culprit });
}

async function reproduce({ checker, context: { bus, clock } }: TaskToCheck, base: Head, first: CheckRun) {
  const { repo } = checker;
  const check = { name: first.name, run: repo.checks[first.name]?.run ?? "" };
  const remembered = await flakyTestsOf(bus, repo.name, clock.now());
  const runs = isStatic({ ...check, isSingleTest: false, base: first }, repo) ? 2 : undefined;
  const failures = await countFailures(checker, base.commit, check, { first, remembered, runs });
  await rememberFlaky(bus, repo.name, failures.flaky, clock.now());
  return failures;
}

async function findBreakage({ checker }: TaskToCheck, check: string, [good, bad]: [string, string], tests: TestName[]) {
  const { culprit, summary } = await bisect(checker, check, good, bad, tests);
  const patch = culprit ? await patchBetween(checker.mirror, null, culprit.commit) : "";
  return { summary, patch, culprit: culprit ? summary : undefined };
}

async function reportFlaky(claimed: TaskToCheck, base: Head, { name, output }: CheckResult, flaky: TestCount[]) {
  const { bus, clock } = claimed.context;
  const { id: task, repo } = claimed.held.task;
  const counts = listed(flaky.map(describeCount), "; ");
  const reason = `The check ${name} is flaky: on ${placeOf(base)}, ${counts}. No agent was started.`;
  const summary = claimed.redact(`${reason}\n\n${clip(output, MAX_QUOTED_CHARS)}`.trim());
  const notice = { title: `The check ${name} of ${repo} is flaky`, body: summary, repo, task };
  await sendNotice(bus, `flaky:${task}:${base.commit}`, notice, clock.now());
  await claimed.apply({ type: "report", reason, summary });
  // A pass among the reruns ends the red streak, so a later real failure counts as a new one.
  await askForChecks(bus, repo);
}
