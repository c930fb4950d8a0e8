import { Problem } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import type { CheckResult } from "#shared/domain/check.js";
import type { LabelledText, Task } from "#shared/domain/task/task.js";
import { patchBetween } from "#shared/git/diff.js";
import type { Head } from "#shared/git/remote.js";
import { bisect } from "#shared/judge/checks/bisect.js";
import { reproduce } from "#shared/judge/checks/reproduce.js";
import { criteriaOf } from "#shared/judge/gates/criteria.js";
import { sendNotice } from "#shared/store/notices.js";
import { askForChecks } from "#shared/store/repos.js";
import { changeTask } from "#shared/store/tasks.js";
import { raiseRepoTrouble } from "../repo-troubles.js";
import type { Case } from "./case.js";
import { fetchHead } from "./remote-faults.js";

type Fix = NonNullable<Task["fix"]>;

const MAX_QUOTED_CHARS = 4000;

/** Pins the base, and makes sure that an agent's work on it can be judged before any is paid for. */
export async function takeBaseline(taken: Case): Promise<void> {
  const { fix, plan, repo } = taken.held.task;
  const { checker } = taken;
  const base = await fetchHead(taken);
  if (!base) throw new Problem(`Repo "${repo}" has no commits yet.`, "Push one, then retry the task.");
  await taken.note(`The base is ${placeOf(base)}.`);

  const criteria = criteriaOf(plan, checker.repo);
  const checks = criteria.filter(({ isSingleTest }) => !isSingleTest);
  const broken = (await checker.runTrusted(base.commit, checks, { watched: true })).find(isError);
  if (broken) return cannotCheck(taken, broken);
  if (fix) return diagnose(taken, fix, base);
  await taken.apply({ type: "baseline_taken", base, context: [] });
}

const isError = ({ outcome }: CheckResult) => outcome === "error";
const placeOf = ({ branch, commit }: Head) => `${branch} at ${commit.slice(0, 8)}`;

async function cannotCheck(taken: Case, { name, reason }: CheckResult): Promise<void> {
  const trouble = await raiseRepoTrouble(taken.context, taken.held.task.repo, "checks", `${name}: ${reason}`);
  await taken.apply({
    type: "fail",
    reason: `No agent was started, because a check cannot run. ${name}: ${reason}`,
    trouble,
  });
}

async function diagnose(taken: Case, fix: Fix, base: Head): Promise<void> {
  const { outcome, result } = await reproduce(taken.checker, base.commit, fix.check);
  if (outcome === "error") return cannotCheck(taken, result);
  if (outcome === "green") return cancel(taken, `The check ${fix.check} is green by now, on ${placeOf(base)}.`);
  if (outcome === "flaky") return reportFlaky(taken, base, result);

  const breakage = fix.last_green ? await findBreakage(taken, fix.check, fix.last_green, base.commit) : undefined;
  const finding = `The check ${fix.check} is red on ${placeOf(base)}. ${breakage?.summary ?? result.reason}`;
  const diagnosis = `${finding}\n\n${clip(result.output, MAX_QUOTED_CHARS)}`.trim();
  await taken.note(finding);
  if (taken.context.config.providers.length === 0 && !fix.command) {
    const reason = `${finding} No provider is configured, so no agent can mend it. Add one under [[providers]].`;
    await taken.apply({ type: "fail", reason, summary: diagnosis });
    return;
  }
  const context: LabelledText[] = [
    { label: `output of the red check ${fix.check}`, text: `${result.reason}\n${result.output}` },
  ];
  if (breakage) context.push({ label: "the breaking commit", text: `${breakage.summary}\n${breakage.patch}`.trim() });
  await taken.apply({ type: "baseline_taken", base, context, diagnosis });
}

async function findBreakage({ checker }: Case, check: string, good: string, bad: string) {
  const { culprit, summary } = await bisect(checker, check, good, bad);
  const patch = culprit ? await patchBetween(checker.mirror, null, culprit.commit) : "";
  return { summary, patch: clip(patch, MAX_QUOTED_CHARS) };
}

async function cancel({ context, held }: Case, reason: string): Promise<void> {
  await changeTask(context.bus, held.task.id, { type: "cancel", reason }, context.clock.now());
  await held.refresh();
}

async function reportFlaky(taken: Case, base: Head, { name, output }: CheckResult): Promise<void> {
  const { bus, clock } = taken.context;
  const { id: task, repo } = taken.held.task;
  const reason = `The check ${name} is flaky: on ${placeOf(base)} it failed, then passed. No agent was started.`;
  const summary = taken.redact(`${reason}\n\n${clip(output, MAX_QUOTED_CHARS)}`.trim());
  const notice = { title: `The check ${name} of ${repo} is flaky`, body: summary, repo, task };
  await sendNotice(bus, `flaky:${task}:${base.commit}`, notice, clock.now());
  await taken.apply({ type: "report", reason, summary });
  // The pass ends the red streak, so a later real failure counts as a new one.
  await askForChecks(bus, repo);
}
