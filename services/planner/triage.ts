import { named } from "#shared/config/lookup.js";
import type { PassedSignal, Signal } from "#shared/domain/signal.js";
import type { Skill } from "#shared/domain/skill.js";
import { askForChecks } from "#shared/store/repos.js";
import { explainDecision } from "#shared/store/signals.js";
import { getTask } from "#shared/store/tasks.js";
import { agendaStore } from "./agenda.js";
import { modelObstacle } from "./observer/consult.js";
import type { Planning } from "./planning.js";
import { combined, noTask, type SignalResult } from "./propose.js";
import { onRedCheck, waitBehindFix } from "./rules/red-check.js";
import { runBoundSkills } from "./skills/run-skill.js";

/** The cheapest means goes first: rules, skills, and only then the Observer. What is slow goes on the agenda. */
export async function triage(planning: Planning, skills: Skill[], passed: PassedSignal): Promise<void> {
  const { bus, config } = planning;
  const { ref, signal } = passed;
  const repo = signal.repo === null ? undefined : named(config.repos, signal.repo);
  if (signal.repo !== null && !repo) return explainDecision(bus, ref, noTask("Its repo is no longer configured."));

  const byRule = repo && signal.check ? [await onRedCheck(planning, repo, signal, signal.check)] : [];
  const bySkills = await runBoundSkills(planning, skills, passed);
  const earlier = combined([...byRule, ...bySkills]);
  const explain = (outcome: SignalResult) => explainDecision(bus, ref, combined([earlier, outcome]));
  async function putOff(asked: number | null, reason: string): Promise<void> {
    await explain(noTask(reason));
    await agendaStore(bus).update(
      ref,
      (item) => item ?? { v: 1, passed, asked, earlier, setbacks: 0, not_before_ms: 0 },
    );
  }

  if (signal.kind === "check_failed" && !signal.check) {
    if (!repo) return explain(noTask("It names no repo, so there are no checks to run."));
    return putOff(await askForChecks(bus, repo.name, { fresh: true, by: ref }), "It waits for the repo's checks.");
  }
  if (byRule.length + bySkills.length > 0) {
    await explainDecision(bus, ref, earlier);
    if (byRule[0]?.behind) await waitBehindFix(planning, byRule[0].behind, passed, combined(bySkills));
    return;
  }

  const obstacle = await modelObstacle(planning);
  const reason = obstacle?.lasting ? obstacle.reason : await whyNoModelHelps(planning, signal);
  if (reason) return explain(noTask(`No rule or skill took it. ${reason}`));
  return putOff(null, `It waits for the Observer. ${obstacle?.reason ?? ""}`.trim());
}

async function whyNoModelHelps({ bus }: Planning, { kind, data }: Signal): Promise<string | undefined> {
  const task = kind === "task_failed" && typeof data.task === "string" ? await getTask(bus, data.task) : undefined;
  if (task?.origin.spare_window) return "The task ran on spare quota, so its failure is not paid for with any other.";
  const wasDenied = task?.approvals.some(
    ({ step, state }) => state === "denied" && task.steps.some((each) => each.id === step && each.state === "failed"),
  );
  if (wasDenied) return "The task failed because a step was denied, which is for its owner to decide.";
  return task?.attempts === 0 ? "The task failed before it could start, which only its owner can mend." : undefined;
}
