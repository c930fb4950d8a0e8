import { messageOf } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import type { Reservation } from "#shared/budget/reservation.js";
import type { RepoConfig } from "#shared/config/config.js";
import type { Redactor } from "#shared/config/redact.js";
import type { PlanStep } from "#shared/domain/plan.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import type { AgentClaim, LabelledText, StepOutput } from "#shared/domain/task/task.js";
import type { TranscriptEvent } from "#shared/domain/transcript.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { artifactStore, artifactsOf, loadOutput, saveOutput } from "#shared/store/artifacts.js";
import { audit } from "#shared/store/audit.js";
import type { HeldTask } from "#shared/store/held-task.js";
import { appendTranscript } from "#shared/store/transcripts.js";
import type { StepPool } from "./pool/step-pool.js";
import type { Worktree } from "./worktree.js";

/** What all of one executor's runs share. */
export interface Executor {
  context: ActorContext;
  pool: StepPool;
  redact: Redactor;
}

/** One executor's turn at an attempt, from its claim until the steps end or the task is put down. */
export interface Run extends Executor {
  held: HeldTask;
  repo: RepoConfig;
  reservation: Reservation;
  worktree: Worktree;
  journal: Journal;
}

export interface StartedStep {
  run: Run;
  step: PlanStep;
  signal: AbortSignal;
}

export type Parking = Extract<HolderEvent, { type: "park" }>;

export type StepEnd =
  | { ended: "done"; output: string; reason?: string; capped?: boolean; claim?: AgentClaim }
  | { ended: "failed"; reason: string; output?: string }
  /** The step goes on from its last checkpoint when the task wakes. */
  | { ended: "parked"; parking: Parking }
  | { ended: "interrupted" };

export const MAX_OUTPUT_CHARS = 256_000;

export function keepOutput({ context, held, redact }: Run, text: string): Promise<StepOutput> {
  return saveOutput(context.bus, held.task.id, clip(redact.text(text), MAX_OUTPUT_CHARS));
}

/** What these steps gave, labelled with their ids. */
export function outputsOf({ context, held }: Run, ids: string[]): Promise<LabelledText[]> {
  const outputOf = (id: string) => held.task.steps.find((step) => step.id === id)?.output;
  return Promise.all(
    [...new Set(ids)].map(async (id) => ({ label: id, text: await loadOutput(context.bus, outputOf(id)) })),
  );
}

const MAX_UNWRITTEN = 200;

/** A run's transcript, audit entries and tidying. They are written in order, behind the steps and not in their way. */
export class Journal {
  #written = Promise.resolve();
  #unwritten = 0;

  constructor(
    private readonly executor: Executor,
    private readonly held: HeldTask,
  ) {}

  /** Like `audit`, it keeps its caller waiting only when too much is unwritten. */
  record(step: string, event: TranscriptEvent): Promise<void> {
    const { context, redact } = this.executor;
    const { id, attempts } = this.held.task;
    const at = new Date(context.clock.now()).toISOString();
    const line = { at, attempt: attempts, step, event: redact.value(event) };
    return this.#later(() => appendTranscript(context.bus, id, line));
  }

  audit(action: string, detail: string): Promise<void> {
    const { context, redact } = this.executor;
    const { id: task, repo } = this.held.task;
    const fact = { atMs: context.clock.now(), action, detail: redact.text(detail), task, repo };
    return this.#later(() => audit(context.bus, fact));
  }

  /** Stores an event, and removes the checkpoints that it has superseded. */
  async apply(event: HolderEvent): Promise<void> {
    const before = artifactsOf(this.held.task);
    const after = artifactsOf(await this.held.apply(event));
    const store = artifactStore(this.executor.context.bus);
    for (const name of before) if (!after.has(name)) await this.#later(() => store.delete(name));
  }

  flush(): Promise<void> {
    return this.#written;
  }

  async #later(write: () => Promise<void>): Promise<void> {
    const warn = (error: unknown) =>
      this.executor.context.log.warn({ task: this.held.task.id }, `A log write failed: ${messageOf(error)}`);
    this.#unwritten += 1;
    this.#written = this.#written
      .then(write)
      .catch(warn)
      .finally(() => {
        this.#unwritten -= 1;
      });
    if (this.#unwritten > MAX_UNWRITTEN) await this.#written;
  }
}
