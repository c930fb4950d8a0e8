import { z } from "zod";
import { headline } from "#shared/base/text.js";
import { pause } from "#shared/base/wakeup.js";
import { recordStore } from "#shared/bus/records.js";
import type { RepoConfig } from "#shared/config/config.js";
import { named } from "#shared/config/lookup.js";
import { normalizeGoal } from "#shared/domain/goal.js";
import { planSchema } from "#shared/domain/plan.js";
import type { RepoState } from "#shared/domain/repo-state.js";
import { type PassedSignal, passedSignalSchema, type RedCheck, type Signal } from "#shared/domain/signal.js";
import { newTask, type TaskDraft, taskId } from "#shared/domain/task/new-task.js";
import { isOnOffer } from "#shared/domain/task/queue-entry.js";
import { hasEnded, type Task } from "#shared/domain/task/task.js";
import { offersSettled } from "#shared/store/followed-offers.js";
import { readQueue } from "#shared/store/queue.js";
import { getRepoState } from "#shared/store/repos.js";
import { explainDecision } from "#shared/store/signals.js";
import { createTask, getTask } from "#shared/store/tasks.js";
import {
  agentPlan,
  combined,
  noTask,
  originOf,
  outcomeOf,
  type Planning,
  propose,
  type SignalResult,
  signalText,
} from "./planning.js";

const MAX_TASKS_FOR_A_FAILURE = 2;
const FIX_PRIORITY = 1;
const OFFERS_PATIENCE_MS = 30_000;
const OFFERS_POLL_MS = 250;

export interface FixOutcome extends SignalResult {
  /** The open fix, made for an earlier head, whose failure would leave room for another. */
  behind?: string;
}

/** A watched check's signal may have waited, so what counts is how the check stands now. */
export async function onRedCheck(
  planning: Planning,
  repo: RepoConfig,
  signal: Signal,
  seen: RedCheck,
): Promise<FixOutcome> {
  await waitForOffersFollowed(planning, repo, seen.name);
  const { streaks } = await getRepoState(planning.bus, repo.name);
  const streak = streaks.find(({ name }) => name === seen.name);
  const red = streak ? streak.red : seen;
  return red ? ensureFix(planning, repo, red, signal) : noTask(`The check ${seen.name} is green by now.`);
}

/**
 * The head that is red may be the very merge of the check's fix, which the verifier is still finding out. Taking that
 * fix for open would leave the check red with no task, since no other signal comes for this head.
 */
async function waitForOffersFollowed({ bus, signal }: Planning, repo: RepoConfig, check: string): Promise<void> {
  const queue = await readQueue(bus);
  if (!queue.some((entry) => entry.repo === repo.name && entry.fixes === check && isOnOffer(entry))) return;
  for (let waitedMs = 0; waitedMs < OFFERS_PATIENCE_MS; waitedMs += OFFERS_POLL_MS) {
    if (await offersSettled(bus, { repos: [repo] })) return;
    await pause(OFFERS_POLL_MS, signal);
    signal.throwIfAborted();
  }
}

/** A failure is known by its repo, its check and its first red commit, and its tasks' ids follow from those. */
async function ensureFix(planning: Planning, repo: RepoConfig, red: RedCheck, signal: Signal): Promise<FixOutcome> {
  const { bus, clock } = planning;
  if (!Object.hasOwn(repo.checks, red.name)) return noTask(`The check ${red.name} is no longer configured.`);
  for (let round = 1; round <= MAX_TASKS_FOR_A_FAILURE; round++) {
    const id = taskId("fix", repo.name, red.name, red.first_red, round);
    const { task, created } = await createTask(bus, newTask(fixDraft(planning, id, repo, red, signal), clock.now()));
    if (created || task.origin.signal_id === signal.id) {
      return { tasks: [id], reason: `The check ${red.name} is red, so task ${id} is to fix it.` };
    }
    const obstacle = whyNotAgain(task, red);
    const mayFollow = !hasEnded(task.state) && round < MAX_TASKS_FOR_A_FAILURE && task.origin.key !== red.commit;
    if (obstacle) return { ...noTask(obstacle), ...(mayFollow && { behind: id }) };
  }
  return noTask(
    `${MAX_TASKS_FOR_A_FAILURE} tasks have tried to fix ${red.name} since it turned red, which is the limit.`,
  );
}

function whyNotAgain(task: Task, red: RedCheck): string | undefined {
  const fix = `The fix for ${red.name}, task ${task.id},`;
  if (task.state === "declined") return `${fix} was declined.`;
  if (task.is_refused) return `${fix} has a verified change, which the remote refused.`;
  if (!hasEnded(task.state)) return `${fix} is already ${task.state}.`;
  const wasTriedHere = task.origin.key === red.commit || task.base?.commit === red.commit;
  // A branch that is reset to its first red commit has moved, although its head is the same.
  const wasGreenSince = red.last_green !== null && task.fix?.last_green !== red.last_green;
  return wasTriedHere && !wasGreenSince ? `${fix} is ${task.state}, and the branch has not moved since.` : undefined;
}

function fixDraft({ config }: Planning, id: string, repo: RepoConfig, red: RedCheck, signal: Signal): TaskDraft {
  const { name, commit, first_red, last_green } = red;
  return {
    id,
    repo: repo.name,
    goal: `Fix the failing ${name} check`,
    source: "rule",
    priority: FIX_PRIORITY,
    maxAttempts: config.limits.maxAttempts,
    plan: planSchema.parse({ agent: { type: "implementation" }, success: { tests: [name] } }),
    fix: { check: name, first_red, last_green, command: repo.checks[name]?.fix ?? null },
    origin: { ...originOf(signal), key: commit },
    // The verifier adds the check's output when it reproduces the failure.
    context: signal.check ? [] : [signalText(signal)],
  };
}

/** The latest signal that found the branch moved and its check's fix still open. No other comes for that head. */
const waitingSchema = z.object({
  v: z.literal(1),
  passed: passedSignalSchema,
  /** What skills have made of it. */
  earlier: z.object({ tasks: z.array(z.string()), reason: z.string() }),
});

/** By the id of the open fix. */
const waitingStore = recordStore("second_tries", waitingSchema);

/** Keeps the signal until the fix has ended, which it may have done just now. */
export async function waitBehindFix(planning: Planning, fix: string, passed: PassedSignal, earlier: SignalResult) {
  await waitingStore(planning.bus).put(fix, { v: 1, passed, earlier });
  await startSecondTries(planning);
}

/** Decides again on each signal whose fix has failed. A fix that ended in any other way wants no successor. */
export async function startSecondTries(planning: Planning): Promise<void> {
  const { bus, config } = planning;
  for (const [id, { passed, earlier }] of await waitingStore(bus).all()) {
    const fix = await getTask(bus, id);
    if (fix && !hasEnded(fix.state)) continue;
    const { ref, signal } = passed;
    const repo = named(config.repos, signal.repo ?? "");
    if (fix?.state === "failed" && repo && signal.check) {
      await explainDecision(bus, ref, combined([await onRedCheck(planning, repo, signal, signal.check), earlier]));
    }
    await waitingStore(bus).update(id, (now) => (now?.passed.ref === ref ? undefined : now));
  }
}

const MAX_GOAL_CHARS = 200;
/** Run numbers, times and commit ids differ from one report to the next. A script without spaces keeps its words. */
const WORD_WITH_DIGIT = /[a-z\d]*\d[a-z\d]*/g;

const RESEARCH_INSTRUCTIONS =
  "Something outside reported the failure in the signal, yet none of this repository's configured checks is red. " +
  "Find its likely cause in the code and the recent commits. Report the evidence and the change that you would make.";

/** Deals with a `check_failed` that Nightkeep did not see itself, once the repo's checks have run again. */
export async function onOutsideFailure(
  planning: Planning,
  repo: RepoConfig,
  signal: Signal,
  { report, streaks }: RepoState,
): Promise<SignalResult> {
  if (report?.outcome === "unreachable") return noTask(`The checks could not run. ${report.reason}`);
  if (report?.outcome !== "checked") return noTask("The repo has no commits yet.");
  const meant = named(streaks, signal.key ?? "");
  const checks = meant ? [meant] : streaks;

  const fixes: SignalResult[] = [];
  for (const { outcome, red } of checks) {
    if (red && outcome === "fail") fixes.push(await ensureFix(planning, repo, red, signal));
  }
  if (fixes.length > 0) return combined(fixes);
  const error = report.results.find(({ name, outcome }) => outcome === "error" && named(checks, name));
  if (error) return noTask(`The check ${error.name} could not run. ${error.reason}`);
  if (meant) return noTask(`The check ${meant.name} ran again on ${report.commit.slice(0, 8)}, and is green.`);
  return research(planning, repo, signal);
}

async function research(planning: Planning, repo: RepoConfig, signal: Signal): Promise<SignalResult> {
  const { key, summary } = signal;
  if (!key && !summary && Object.keys(signal.data).length === 0) {
    return noTask("No check is red, and the signal does not say what failed.");
  }
  const proposed = await propose(planning, {
    repo: repo.name,
    source: "rule",
    goal: headline(
      `Look into a reported failure${key ? ` of ${key}` : ""}${summary && `: ${summary}`}`,
      MAX_GOAL_CHARS,
    ),
    sameAs: `${key ?? ""} ${normalizeGoal(summary).replace(WORD_WITH_DIGIT, "")}`,
    plan: agentPlan({ instructions: RESEARCH_INSTRUCTIONS, readOnly: true }),
    origin: originOf(signal),
    context: [signalText(signal)],
  });
  return outcomeOf(proposed, signal.id, "No check is red, so the rule for outside failures");
}
