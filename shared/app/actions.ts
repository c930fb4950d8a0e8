import { randomUUID } from "node:crypto";
import { Problem, quoted } from "#shared/base/problem.js";
import { suggest } from "#shared/base/suggest.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { findRepo, named, namesOf } from "#shared/config/lookup.js";
import type { OutsideEvent } from "#shared/domain/task/events.js";
import { lastMilestone } from "#shared/domain/task/seen.js";
import { pendingApprovals, type Task } from "#shared/domain/task/task.js";
import { audit } from "#shared/store/audit.js";
import { isPaused, setPaused } from "#shared/store/control.js";
import { unpauseProviders } from "#shared/store/providers.js";
import { changeTask, createTask, findTask } from "#shared/store/tasks.js";
import { checkedTask, type Submission } from "./submit.js";

// Throughout, an id may be any unique prefix, and `by` completes a sentence such as "Approved by …".
// With `seen`, the last milestone that the person was shown, an action is refused if the task has news since.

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

export async function cancelTask(bus: Bus, id: string, by: string, nowMs: number, seen?: number): Promise<Task> {
  return applied(bus, await findTask(bus, id), { type: "cancel", reason: `Cancelled by ${by}.`, seen }, nowMs);
}

/** `what` names the text in a refusal. */
function checkedWords(words: string, what: string, remedyIfEmpty: string): string {
  const text = words.trim();
  if (text === "") throw new Problem(`The ${what} is empty.`, remedyIfEmpty);
  if (text.length <= MAX_NOTE_CHARS) return text;
  throw new Problem(`The ${what} has ${text.length} characters, and the limit is ${MAX_NOTE_CHARS}.`, "Shorten it.");
}

/** With a note it goes on from the last candidate; without one it starts afresh. */
export async function retryTask(
  bus: Bus,
  config: Config,
  id: string,
  words: string | undefined,
  nowMs: number,
  seen?: number,
) {
  const note = words === undefined ? null : checkedWords(words, "note", "Say what to do differently, or leave it out.");
  const task = await findTask(bus, id);
  findRepo(config, task.repo);
  return applied(bus, task, { type: "retry", note, maxAttempts: config.limits.maxAttempts, seen }, nowMs);
}

/** Unlike a retry, it never starts a task again that has ended meanwhile. */
export async function answerQuestion(
  bus: Bus,
  config: Config,
  id: string,
  words: string,
  nowMs: number,
  seen?: number,
) {
  const note = checkedWords(words, "answer", "Say what the agent should do.");
  const task = await findTask(bus, id);
  findRepo(config, task.repo);
  if (task.waiting_for !== "answer") throw new Problem(`Task ${task.id} has no open question: it is ${task.state}.`);
  const { maxAttempts } = config.limits;
  return applied(bus, task, { type: "retry", note, maxAttempts, answers: lastMilestone(task), seen }, nowMs);
}

/** The offer stays on its branch and in its pull request, and gains a commit. */
export async function reviseTask(bus: Bus, config: Config, id: string, words: string, nowMs: number, seen?: number) {
  const request = checkedWords(words, "request", "Say what to change.");
  const task = await findTask(bus, id);
  findRepo(config, task.repo);
  if (config.mode === "observe") throw new Problem('With mode = "observe" nothing is revised.', 'Set mode = "work".');
  if (config.providers.length === 0)
    throw new Problem("No provider is configured, so no agent can revise it.", "Add one under [[providers]].");
  const asked = { cause: "owner", request, key: randomUUID(), maxRevisions: config.limits.maxRevisions } as const;
  return applied(bus, task, { type: "revision_asked", ...asked, evidence: [], heard: [], seen }, nowMs);
}

export async function pauseWork(bus: Bus, by: string, nowMs: number) {
  await setPaused(bus, true);
  await audit(bus, { atMs: nowMs, action: "pause", detail: `Paused by ${by}.` });
  return { v: 1, paused: true };
}

/** Also lifts the pause of each provider that refused its key, unless `onlyWork`. */
export async function resumeWork(bus: Bus, by: string, nowMs: number, { onlyWork = false } = {}) {
  const providers = onlyWork ? [] : await unpauseProviders(bus);
  await setPaused(bus, false);
  const lifted = providers.length > 0 ? ` Providers no longer paused: ${providers.join(", ")}.` : "";
  await audit(bus, { atMs: nowMs, action: "resume", detail: `Resumed by ${by}.${lifted}` });
  return { v: 1, paused: false, resumed_providers: providers };
}

export function findProvider({ providers }: Config, name: string) {
  const provider = named(providers, name);
  if (provider) return provider;
  throw new Problem(`Unknown provider ${quoted(name)}.`, suggest(name, namesOf(providers)));
}

/** Leaves the owner's own pause, and every other provider's, as they are. */
export async function resumeProvider(bus: Bus, config: Config, wanted: string, by: string, nowMs: number) {
  const { name } = findProvider(config, wanted);
  const providers = await unpauseProviders(bus, name);
  if (providers.length > 0)
    await audit(bus, { atMs: nowMs, action: "resume", detail: `Provider ${name} was resumed by ${by}.` });
  return { v: 1, paused: await isPaused(bus), resumed_providers: providers };
}

/** Stores a person's task. */
export async function submitTask(bus: Bus, config: Config, submission: Submission, nowMs: number): Promise<Task> {
  return (await createTask(bus, checkedTask(config, submission, nowMs))).task;
}
