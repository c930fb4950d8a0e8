import { Problem, Setback } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import type { CheckResult } from "#shared/domain/check.js";
import type { LabelledText, Task } from "#shared/domain/task/task.js";
import { patchBetween } from "#shared/git/diff.js";
import type { Head } from "#shared/git/remote.js";
import { bisect, reproduce } from "#shared/judge/checks/bisect.js";
import { criteriaOf } from "#shared/judge/criteria.js";
import { sendNotice } from "#shared/store/notices.js";
import { askForChecks } from "#shared/store/repos.js";
import { changeTask } from "#shared/store/tasks.js";
import { raiseRepoTrouble } from "../repo-troubles.js";
import type { TaskToCheck } from "./claimed-task.js";
import { fetchHead } from "./remote-faults.js";

type Fix = NonNullable<Task["fix"]>;

const MAX_QUOTED_CHARS = 4000;

/** Pins the base, and makes sure that an agent's work on it can be judged before any is paid for. */
export async function takeBaseline(claimed: TaskToCheck): Promise<void> {
  const { fix, plan, repo } = claimed.held.task;
  const { checker } = claimed;
  const base = await fetchHead(claimed);
  if (!base) throw new Problem(`Repo "${repo}" has no commits yet.`, "Push one, then retry the task.");
  await claimed.note(`The base is ${placeOf(base)}.`);

  const criteria = criteriaOf(plan, checker.repo);
  const checks = criteria.filter(({ isSingleTest }) => !isSingleTest);
  const broken = (await checker.runTrusted(base.commit, checks, { watched: true })).find(isError);
  if (broken?.is_outage) throw new Setback(broken.reason);
  if (broken) return cannotCheck(claimed, broken);
  if (fix) return diagnose(claimed, fix, base);
  await claimed.apply({ type: "baseline_taken", base, context: [] });
}

const isError = ({ outcome }: CheckResult) => outcome === "error";
const placeOf = ({ branch, commit }: Head) => `${branch} at ${commit.slice(0, 8)}`;

async function cannotCheck(claimed: TaskToCheck, { name, reason }: CheckResult): Promise<void> {
  const trouble = await raiseRepoTrouble(claimed.context, claimed.held.task.repo, "checks", `${name}: ${reason}`);
  await claimed.apply({
    type: "fail",
    reason: `No agent was started, because a check cannot run. ${name}: ${reason}`,
    trouble,
  });
}

async function diagnose(claimed: TaskToCheck, fix: Fix, base: Head): Promise<void> {
  const { outcome, result } = await reproduce(claimed.checker, base.commit, fix.check);
  if (result.is_outage) throw new Setback(result.reason);
  if (outcome === "error") return cannotCheck(claimed, result);
  if (outcome === "green") return cancel(claimed, `The check ${fix.check} is green by now, on ${placeOf(base)}.`);
  if (outcome === "flaky") return reportFlaky(claimed, base, result);

  const breakage = fix.last_green ? await findBreakage(claimed, fix.check, fix.last_green, base.commit) : undefined;
  const finding = `The check ${fix.check} is red on ${placeOf(base)}. ${breakage?.summary ?? result.reason}`;
  const diagnosis = `${finding}\n\n${clip(result.output, MAX_QUOTED_CHARS)}`.trim();
  await claimed.note(finding);
  if (claimed.context.config.providers.length === 0 && !fix.command) {
    const reason = `${finding} No provider is configured, so no agent can mend it. Add one under [[providers]].`;
    await claimed.apply({ type: "fail", reason, summary: diagnosis });
    return;
  }
  const context: LabelledText[] = [
    { label: `output of the red check ${fix.check}`, text: `${result.reason}\n${result.output}` },
  ];
  if (breakage) context.push({ label: "the breaking commit", text: `${breakage.summary}\n${breakage.patch}`.trim() });
  await claimed.apply({ type: "baseline_taken", base, context, diagnosis });
}

async function findBreakage({ checker }: TaskToCheck, check: string, good: string, bad: string) {
  const { culprit, summary } = await bisect(checker, check, good, bad);
  const patch = culprit ? await patchBetween(checker.mirror, null, culprit.commit) : "";
  return { summary, patch: clip(patch, MAX_QUOTED_CHARS) };
}

async function cancel({ context, held }: TaskToCheck, reason: string): Promise<void> {
  await changeTask(context.bus, held.task.id, { type: "cancel", reason }, context.clock.now());
  await held.refresh();
}

async function reportFlaky(claimed: TaskToCheck, base: Head, { name, output }: CheckResult): Promise<void> {
  const { bus, clock } = claimed.context;
  const { id: task, repo } = claimed.held.task;
  const reason = `The check ${name} is flaky: on ${placeOf(base)} it failed, then passed. No agent was started.`;
  const summary = claimed.redact(`${reason}\n\n${clip(output, MAX_QUOTED_CHARS)}`.trim());
  const notice = { title: `The check ${name} of ${repo} is flaky`, body: summary, repo, task };
  await sendNotice(bus, `flaky:${task}:${base.commit}`, notice, clock.now());
  await claimed.apply({ type: "report", reason, summary });
  // The pass ends the red streak, so a later real failure counts as a new one.
  await askForChecks(bus, repo);
}
