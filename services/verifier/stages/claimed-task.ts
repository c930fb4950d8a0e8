import type { RepoConfig } from "#shared/config/config.js";
import { findRepo } from "#shared/config/lookup.js";
import { createRedactor } from "#shared/config/redact.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import { isoTime, type Task, type Work } from "#shared/domain/task/task.js";
import { type Mirror, openMirror } from "#shared/git/mirror.js";
import type { Aside, Head } from "#shared/git/remote.js";
import type { Checker } from "#shared/judge/checks/checker.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { audit } from "#shared/store/audit.js";
import type { HeldTask } from "#shared/store/held-task.js";
import { changeTask } from "#shared/store/tasks.js";
import { appendTranscript } from "#shared/store/transcripts.js";
import { saveWork } from "#shared/store/work.js";

/** A task in this verifier's hands, with its repo. All text that is stored through it is redacted. */
export interface ClaimedTask {
  context: ActorContext;
  held: HeldTask;
  repo: RepoConfig;
  mirror: Mirror;
  aside: Aside;
  redact<T>(value: T): T;
  apply(event: HolderEvent): Promise<Task>;
  /** Ends the task because nothing is left to do. */
  cancel(reason: string): Promise<void>;
  saveWork(base: string, commit: string): Promise<Work>;
  /** Adds a line to the task's transcript. */
  note(text: string): Promise<void>;
  /** Notes something done to the remote, and audits it. */
  record(action: string, detail: string): Promise<void>;
}

/** One whose checks are run. The publisher has none, so its thread loads no sandbox and no gate. */
export interface TaskToCheck extends ClaimedTask {
  checker: Checker;
}

export async function openClaimed(context: ActorContext, held: HeldTask, aside: Aside): Promise<ClaimedTask> {
  const { bus, clock, config, log } = context;
  const { id: task, repo } = held.task;
  const redactor = createRedactor(config);

  function note(text: string): Promise<void> {
    const { attempts: attempt, stage } = held.task;
    const event = { type: "note", text: redactor.text(text) } as const;
    return appendTranscript(bus, task, { at: isoTime(clock.now()), attempt, step: stage ?? "verify", event });
  }

  async function record(action: string, text: string): Promise<void> {
    const detail = redactor.text(text);
    const id = `${task}:${action}:${held.task.offer?.commit}`;
    log.info({ task, repo }, detail);
    await Promise.all([audit(bus, { id, atMs: clock.now(), action, task, repo, detail }), note(detail)]);
  }

  async function cancel(reason: string): Promise<void> {
    // The reason may be that its offer was merged, which is for the watch of offers to find.
    if (held.task.revising) return void (await held.apply({ type: "fail", reason }));
    await changeTask(bus, task, { type: "cancel", reason }, clock.now());
    await held.refresh();
  }

  const watched = findRepo(config, repo);
  const mirror = await openMirror(context.dataDir, { ...watched, aside });
  const apply = (event: HolderEvent) => held.apply(redactor.value(event));
  const save = (base: string, latest: string) => saveWork(bus, task, { mirror, base, latest }, redactor.secrets);
  return {
    context,
    held,
    repo: watched,
    mirror,
    aside,
    redact: redactor.value,
    apply,
    cancel,
    saveWork: save,
    note,
    record,
  };
}

export const placeOf = ({ branch, commit }: Head) => `${branch} at ${commit.slice(0, 8)}`;
