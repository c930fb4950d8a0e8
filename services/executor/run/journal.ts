import { messageOf } from "#shared/base/problem.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import type { TranscriptEvent } from "#shared/domain/transcript.js";
import { artifactStore, artifactsOf } from "#shared/store/artifacts.js";
import { audit } from "#shared/store/audit.js";
import type { HeldTask } from "#shared/store/held-task.js";
import { appendTranscript } from "#shared/store/transcripts.js";
import type { Executor } from "./executor.js";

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
