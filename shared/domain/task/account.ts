// Why a task exists, and whose words its summary is.
import { clip } from "#shared/base/text.js";
import { usesAgent } from "../plan.js";
import { attemptSteps } from "./steps.js";
import type { Task } from "./task.js";

export const MAX_GOAL_CHARS = 300;
export const AGENTS_WORDS = "in the agent's words (not verified)";

export function causeOf(task: Task): string {
  const { fix, source, origin, base, bump, goal } = task;
  const branch = base?.branch ?? "the watched branch";
  if (fix?.breakage) return `The check ${fix.check} is red on ${branch}: ${fix.breakage}`;
  if (fix) return `The check ${fix.check} is red on ${branch}. It was first seen red at ${fix.first_red.slice(0, 12)}.`;
  const trigger = {
    person: "A person asked for it",
    rule: bump ? "A dependency bot's red pull request calls for it" : "A rule started it",
    observer: "The Observer proposed it",
    skill: `The skill ${origin.skill} ran`,
    project: "A review of the project",
    recurring: "A recurring goal was overdue",
    backlog: `The backlog item ${origin.backlog_id} asks for it`,
  }[source];
  const signal = origin.signal_kind ? `, after a ${origin.signal_kind} signal` : "";
  return `${trigger}${signal}${origin.spare_window ? ", on spare quota" : ""}: ${clip(goal, MAX_GOAL_CHARS)}`;
}

/** Otherwise the summary is what commands printed, or what the verifier found out about a red check. */
export function isAgentsSummary(task: Task): boolean {
  const { summary, fix, attempts, judgement, steps } = task;
  if (!summary || judgement?.is_unprovable || !attemptSteps(task).some(usesAgent)) return false;
  if (!fix) return true;
  const isDiagnosis = summary.startsWith(`The check ${fix.check} is red on `) && !steps.some(({ output }) => output);
  return attempts > 0 && !isDiagnosis;
}

/** The summary for plain text, where no heading can say whose words it is. */
export function markedSummary(task: Task): string {
  const summary = task.summary?.trim() ?? "";
  return isAgentsSummary(task) ? `Summary, ${AGENTS_WORDS}:\n${summary}` : summary;
}
