import { randomUUID } from "node:crypto";
import { hashOf } from "#shared/base/hash.js";
import { Problem } from "#shared/base/problem.js";
import type { Bus } from "#shared/bus/connect.js";
import { checkPlan } from "#shared/config/check-plan.js";
import type { Config } from "#shared/config/config.js";
import { findRepo } from "#shared/config/lookup.js";
import { checkClaimsCanFit, taskClaims } from "#shared/config/spending.js";
import { type Plan, planSchema } from "#shared/domain/plan.js";
import { newTask, taskId } from "#shared/domain/task/new-task.js";
import type { Task } from "#shared/domain/task/task.js";
import { firstSubmission } from "#shared/store/submissions.js";
import { createTask } from "#shared/store/tasks.js";

/** What is given here wins over what the plan says. */
export interface Submission {
  goal?: string | undefined;
  plan?: Plan | undefined;
  /** What messages call the plan. */
  planName?: string | undefined;
  repo?: string | undefined;
  toolCalls?: number | undefined;
  type?: string | undefined;
  priority?: number | undefined;
}

const MAX_GOAL_CHARS = 20_000;
/** The record must stay within one NATS message as it gains outputs, evidence and history. */
const MAX_PLAN_BYTES = 256 * 1024;

/** How long the same task, sent again with no key, counts as a repeat. */
const REPEAT_MS = 60_000;

/** Stores a task from `checkedTask`, unless its request repeats an earlier one. Then it gives that one's task. */
export async function submitOnce(bus: Bus, task: Task, key: string | undefined, nowMs: number) {
  const content = hashOf([task.plan, task.type, task.priority]);
  const fresh = { v: 1, task: task.id, content, at_ms: nowMs } as const;
  const first = await (key === undefined
    ? firstSubmission(bus, content, fresh, REPEAT_MS)
    : firstSubmission(bus, hashOf(key), fresh));
  if (first.content !== content)
    throw new Problem(`That key was used for task ${first.task}, which differs.`, "Give each new task its own key.");
  return createTask(bus, { ...task, id: first.task });
}

/** Throws a Problem for a task that could never run under this config. */
export function checkedTask(config: Config, submission: Submission, nowMs: number): Task {
  const { toolCalls, priority } = submission;
  const type = submission.type?.trim().toLowerCase() || undefined;
  const written = planFor(type, submission.plan ?? {});
  const goal = goalOf(submission);
  const repo = findRepo(config, submission.repo ?? written.repo);
  const plan = toolCalls === undefined ? written : { ...written, budget: { ...written.budget, tool_calls: toolCalls } };
  if (Buffer.byteLength(JSON.stringify(plan)) > MAX_PLAN_BYTES) {
    throw new Problem(`The plan is over ${MAX_PLAN_BYTES / 1024} KiB.`, "Move its long texts into files in the repo.");
  }
  checkPlan(plan, config, repo, submission.planName);
  const draft = { id: taskId(randomUUID()), repo: repo.name, goal, plan, type, priority };
  const task = newTask({ ...draft, source: "person", maxAttempts: config.limits.maxAttempts }, nowMs);
  checkClaimsCanFit(taskClaims(config, task, nowMs));
  return task;
}

/** Research is read-only, unless a plan says otherwise. */
function planFor(type: string | undefined, plan: Plan): Plan {
  if (type !== "research" || plan.agent || plan.steps) return plan;
  return { ...plan, ...planSchema.parse({ agent: { type } }) };
}

function goalOf({ goal, plan }: Submission): string {
  const text = (goal?.trim() || plan?.goal?.trim()) ?? "";
  if (!text) throw new Problem("The task has no goal.", "Say what to do, or set `goal` in the plan.");
  if (text.length <= MAX_GOAL_CHARS) return text;
  throw new Problem(
    `The goal has ${text.length} characters, and the limit is ${MAX_GOAL_CHARS}.`,
    "Commit the details to the repo, and name that file in the goal.",
  );
}
