import { headline } from "#shared/base/text.js";
import type { RepoConfig } from "#shared/config/config.js";
import { named } from "#shared/config/lookup.js";
import { normalizeGoal } from "#shared/domain/goal.js";
import type { RepoState } from "#shared/domain/repo-state.js";
import type { Signal } from "#shared/domain/signal.js";
import { agentPlan, originOf, type Planning, signalText } from "../planning.js";
import { combined, noTask, outcomeOf, propose, type SignalResult } from "../propose.js";
import { ensureFix } from "./red-check.js";

const MAX_GOAL_CHARS = 200;
/** Run numbers, times and commit ids differ from one report to the next. A script without spaces keeps its words. */
const WORD_WITH_DIGIT = /[a-z\d]*\d[a-z\d]*/g;

const INSTRUCTIONS =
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
      `ObserverState into a reported failure${key ? ` of ${key}` : ""}${summary && `: ${summary}`}`,
      MAX_GOAL_CHARS,
    ),
    sameAs: `${key ?? ""} ${normalizeGoal(summary).replace(WORD_WITH_DIGIT, "")}`,
    plan: agentPlan({ instructions: INSTRUCTIONS, readOnly: true }),
    origin: originOf(signal),
    context: [signalText(signal)],
  });
  return outcomeOf(proposed, signal.id, "No check is red, so the rule for outside failures");
}
