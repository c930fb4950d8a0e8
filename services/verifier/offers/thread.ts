// What a task says on the issue that it came from, or on the bot's pull request, and what it hears there.
import { randomUUID } from "node:crypto";
import { hashOf } from "#shared/base/hash.js";
import { clip } from "#shared/base/text.js";
import { createRedactor } from "#shared/config/redact.js";
import { branchOf, causeOfEnd, hasEnded, standingOffer, type Task } from "#shared/domain/task/task.js";
import { commentOnce, describeComment, fromWriters, isCommand, marked } from "#shared/forge/comments.js";
import { type Forge, isForgeProblem } from "#shared/forge/forge.js";
import { fenced, inertLine, wrapped } from "#shared/forge/inert-text.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { backlogStore, issueKeyOf } from "#shared/store/backlog.js";
import { changeTask } from "#shared/store/tasks.js";
import { openThread, openThreadStore, type Thread, threadStore } from "#shared/store/threads.js";

export const ISSUE_GONE = "Its issue was closed, or lost its label.";

const MAX_QUOTED_CHARS = 6000;
const MAX_ANSWER_CHARS = 20_000;

const quoted = (text: string) => fenced(wrapped(clip(text, MAX_QUOTED_CHARS), 100));

function statusOf(task: Task): string {
  const { state, url, bump, summary } = task;
  const offer = url ?? `the branch \`${inertLine(branchOf(task), 200)}\``;
  if (standingOffer(task))
    return bump
      ? `Nightkeep offers this bump with the code that it needs: ${offer}`
      : `Nightkeep offers a change for this: ${offer}`;
  if (state === "merged") return `Nightkeep's change for this was merged: ${offer}`;
  if (state === "done")
    return `Nightkeep has changed nothing, and leaves its agent's report (not verified).\n\n${quoted(summary ?? task.reason)}`;
  if (hasEnded(state))
    return `Nightkeep's work on this has ended: it ${state === "failed" ? "failed" : `was ${state}`}.\n\n${quoted(causeOfEnd(task))}`;
  const wait = {
    approval: " It waits for its owner's approval.",
    answer: " It waits for an answer to the question below.",
  };
  return `Nightkeep has started work on this.${task.waiting_for === "approval" || task.waiting_for === "answer" ? wait[task.waiting_for] : ""}`;
}

/** An issue hears of work from its start. A bot's pull request is told only of an offer. */
function isWorthTelling(task: Task): boolean {
  return task.bump ? standingOffer(task) !== undefined : task.attempts > 0 || task.state === "failed";
}

/** Brings the thread up to date with the task. Each step is recorded after it is done, and safe to repeat. */
export async function followThread(context: ActorContext, forge: Forge, stored: Task): Promise<void> {
  const { bus, config } = context;
  const task = createRedactor(config).value(stored);
  const number = task.origin.thread;
  if (number === undefined) return;
  const isOver = hasEnded(task.state);
  // A retry brings an ended task back.
  if (!isOver) await openThread(bus, task);
  const thread = await threadStore(bus).update(task.id, (known): Thread => known ?? { v: 1, key: randomUUID() });
  try {
    if (thread.status || isWorthTelling(task)) await tellStatus(context, forge, number, task, thread);
    if (task.waiting_for === "answer") await askAndListen(context, forge, number, task, thread);
    // The pull request's own words close it only where the forge merges into the default branch.
    if (task.state === "merged" && !task.bump) await forge.closeIssue(number);
  } catch (error) {
    // A person has deleted the issue.
    if (!isForgeProblem(error, "not_found")) throw error;
  }
  if (!isOver) return;
  await freeIssue(context, task);
  await openThreadStore(bus).delete(task.id);
}

async function tellStatus(
  { bus }: ActorContext,
  forge: Forge,
  number: number,
  task: Task,
  { key, status }: Thread,
): Promise<void> {
  const text = `${statusOf(task)}\n\nNightkeep task \`${task.id}\``;
  const digest = hashOf(text, 16);
  if (status?.digest === digest) return;
  const comment = status?.comment ?? (await commentOnce(forge, number, key, text));
  // One that a dead copy wrote may say something older.
  await forge.editComment(comment, marked(text, key)).catch((error) => {
    // A person who has deleted it wants no other.
    if (!isForgeProblem(error, "not_found")) throw error;
  });
  await threadStore(bus).update(task.id, (thread) => thread && { ...thread, status: { comment, digest } });
}

/** The question is a comment of its own, since an edit notifies nobody. Whatever a writer says after it is the answer. */
async function askAndListen(
  { bus, clock, config }: ActorContext,
  forge: Forge,
  number: number,
  task: Task,
  thread: Thread,
) {
  const n = task.history.at(-1)?.n ?? 0;
  const save = (question: Thread["question"]) =>
    threadStore(bus).update(task.id, (known) => known && { ...known, question });
  // The thread's own key is public by now.
  const question = thread.question?.n === n ? thread.question : { n, key: randomUUID(), comment: undefined };
  if (question !== thread.question) await save(question);
  const how = task.bump ? ", in a comment that starts with `/nightkeep`" : "";
  const text = `Nightkeep's agent has stopped, and says this (not verified). Anyone with write access can answer here${how}.\n\n${quoted(task.claim?.text ?? task.reason)}`;
  const asked = question.comment ?? (await commentOnce(forge, number, question.key, text));
  if (question.comment === undefined) await save({ ...question, comment: asked });
  // On a bot's pull request, most comments are by the bot or to it.
  const later = (await forge.commentsOn(number)).filter((each) => each.id > asked && (!task.bump || isCommand(each)));
  const answers = await fromWriters(forge, later);
  if (answers.length === 0) return;
  const note = createRedactor(config).text(clip(answers.map(describeComment).join("\n\n"), MAX_ANSWER_CHARS));
  await changeTask(
    bus,
    task.id,
    { type: "retry", note, maxAttempts: config.limits.maxAttempts, answers: n },
    clock.now(),
  );
}

/** An issue that lost its label or was closed gets a new task when it comes back. */
async function freeIssue({ bus }: ActorContext, task: Task): Promise<void> {
  const key = issueKeyOf(task);
  if (key === undefined || task.state !== "cancelled" || !causeOfEnd(task).startsWith(ISSUE_GONE)) return;
  await backlogStore(bus).update(key, (entry) =>
    entry?.task === task.id ? { ...entry, task: null, withdrawn: entry.withdrawn + 1 } : entry,
  );
}
