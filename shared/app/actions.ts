import { randomUUID } from "node:crypto";
import { Problem } from "#shared/base/problem.js";
import type { Bus } from "#shared/bus/connect.js";
import { checkPlan } from "#shared/config/check-plan.js";
import type { Config } from "#shared/config/config.js";
import { findRepo } from "#shared/config/lookup.js";
import { checkClaimsCanFit, taskClaims } from "#shared/config/spending.js";
import { type Plan, planSchema } from "#shared/domain/plan.js";
import type { OutsideEvent } from "#shared/domain/task/events.js";
import { newTask, taskId } from "#shared/domain/task/new-task.js";
import { pendingApprovals, type Task } from "#shared/domain/task/task.js";
import { audit } from "#shared/store/audit.js";
import { setPaused } from "#shared/store/control.js";
import { unpauseProviders } from "#shared/store/providers.js";
import { changeTask, createTask, findTask } from "#shared/store/tasks.js";

// Throughout, an id may be any unique prefix, and `by` completes a sentence such as "Approved by …".

const MAX_NOTE_CHARS = 20_000;

async function applied(bus: Bus, task: Task, event: OutsideEvent, nowMs: number): Promise<Task> {
  const result = await changeTask(bus, task.id, event, nowMs);
  if (!result.ok) throw new Problem(result.refusal);
  return result.task;
}

/** `id` is an approval's, `<task>-<n>`, or that of a task which has asked for only one. */
export async function answerApproval(bus: Bus, id: string, answer: { granted: boolean; by: string }, nowMs: number) {
  const [, prefix = id, n] = /^(.+)-(\d+)$/.exec(id.trim()) ?? [];
  const task = await findTask(bus, prefix);
  const approval = n ? `${task.id}-${n}` : onlyApproval(task);
  return applied(bus, task, { type: "answer", approval, ...answer }, nowMs);
}

/** A repeated command must not answer a later question, which its sender has not seen. */
function onlyApproval(task: Task): string {
  const [first, second] = task.approvals;
  if (!first) throw new Problem(`Task ${task.id} has asked for no approval: it is ${task.state}.`);
  if (!second) return first.id;
  const open = pendingApprovals(task).map(({ id, question }) => `\n  ${id}  ${question}`);
  throw new Problem(
    `Task ${task.id} has asked for ${task.approvals.length} approvals, so its id does not say which one you mean.`,
    open.length > 0 ? `Name one:${open.join("")}` : "None of them is open.",
  );
}

export async function cancelTask(bus: Bus, id: string, by: string, nowMs: number): Promise<Task> {
  return applied(bus, await findTask(bus, id), { type: "cancel", reason: `Cancelled by ${by}.` }, nowMs);
}

/** With a note it goes on from the last candidate; without one it starts afresh. */
export async function retryTask(bus: Bus, config: Config, id: string, note: string | undefined, nowMs: number) {
  const text = note?.trim();
  if (text === "") throw new Problem("The note is empty.", "Say what to do differently, or leave it out.");
  if (text && text.length > MAX_NOTE_CHARS) {
    throw new Problem(`The note has ${text.length} characters, and the limit is ${MAX_NOTE_CHARS}.`, "Shorten it.");
  }
  const task = await findTask(bus, id);
  findRepo(config, task.repo);
  return applied(bus, task, { type: "retry", note: text ?? null, maxAttempts: config.limits.maxAttempts }, nowMs);
}

/** The offer stays on its branch and in its pull request, and gains a commit. */
export async function reviseTask(bus: Bus, config: Config, id: string, words: string, nowMs: number) {
  const request = words.trim();
  if (request === "") throw new Problem("The request is empty.", "Say what to change.");
  if (request.length > MAX_NOTE_CHARS) {
    throw new Problem(
      `The request has ${request.length} characters, and the limit is ${MAX_NOTE_CHARS}.`,
      "Shorten it.",
    );
  }
  const task = await findTask(bus, id);
  findRepo(config, task.repo);
  if (config.mode === "observe") throw new Problem('With mode = "observe" nothing is revised.', 'Set mode = "work".');
  if (config.providers.length === 0)
    throw new Problem("No provider is configured, so no agent can revise it.", "Add one under [[providers]].");
  const asked = { cause: "owner", request, key: randomUUID(), maxRevisions: config.limits.maxRevisions } as const;
  return applied(bus, task, { type: "revision_asked", ...asked, evidence: [], heard: [] }, nowMs);
}

export async function pauseWork(bus: Bus, by: string, nowMs: number) {
  await setPaused(bus, true);
  await audit(bus, { atMs: nowMs, action: "pause", detail: `Paused by ${by}.` });
  return { v: 1, paused: true };
}

/** Also lifts the pause of each provider that refused its key. */
export async function resumeWork(bus: Bus, by: string, nowMs: number) {
  const providers = await unpauseProviders(bus);
  await setPaused(bus, false);
  const lifted = providers.length > 0 ? ` Providers no longer paused: ${providers.join(", ")}.` : "";
  await audit(bus, { atMs: nowMs, action: "resume", detail: `Resumed by ${by}.${lifted}` });
  return { v: 1, paused: false, resumed_providers: providers };
}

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

/** Stores a person's task. Throws a Problem for one that could never run under this config. */
export async function submitTask(bus: Bus, config: Config, submission: Submission, nowMs: number): Promise<Task> {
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
  return (await createTask(bus, task)).task;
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
