import { messageOf } from "#shared/base/problem.js";
import { findRepo } from "#shared/config/lookup.js";
import { createRedactor } from "#shared/config/redact.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { openMirror } from "#shared/git/mirror.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { closeWorkspace, openWorkspace, type Workspace } from "#shared/sandbox/workspace.js";
import { audit } from "#shared/store/audit.js";

interface Prepared {
  task: string;
  unwanted: AbortController;
  /** Never rejects. */
  workspace: Promise<Workspace | undefined>;
}

/**
 * A verifier reproduces a failure before its fix may start. Meanwhile this fetches the repo and checks out its head,
 * for one fix at a time. It is only a guess: if the head moves or another executor claims the task, it is thrown away.
 */
export class HeadStart {
  #prepared: Prepared | undefined;

  constructor(private readonly context: ActorContext) {
    context.signal.addEventListener("abort", () => this.#drop());
  }

  /** To be told of each change of the queue. */
  notice(changed: QueueEntry | undefined, queue: ReadonlyMap<string, QueueEntry>): void {
    if (this.#prepared && !this.#mayComeHere(queue.get(this.#prepared.task))) this.#drop();
    if (this.#prepared || this.context.signal.aborted) return;
    if (!changed?.fixes || changed.stage !== "baseline" || changed.holder === null) return;
    const unwanted = new AbortController();
    const workspace = this.#prepare(changed, unwanted.signal).catch((error) => {
      // The task's own checkout meets the same fault, and reports it.
      this.context.log.debug({ task: changed.id }, `No checkout was made ahead: ${messageOf(error)}`);
      return undefined;
    });
    this.#prepared = { task: changed.id, unwanted, workspace };
  }

  /** The task's checkout, if one of this very commit was begun. The caller closes it. */
  async take(task: string, commit: string, signal: AbortSignal): Promise<Workspace | undefined> {
    const prepared = this.#prepared;
    if (prepared?.task !== task || signal.aborted) return undefined;
    this.#prepared = undefined;
    const abort = () => prepared.unwanted.abort();
    signal.addEventListener("abort", abort);
    const workspace = await prepared.workspace;
    signal.removeEventListener("abort", abort);
    if (!workspace || workspace.commit === commit) return workspace;
    await closeWorkspace(workspace);
    return undefined;
  }

  #mayComeHere(entry: QueueEntry | undefined): boolean {
    if (!entry || entry.waiting_for !== null || entry.wake_at !== null) return false;
    if (entry.stage === "baseline") return true;
    return entry.stage === "execute" && (entry.holder === null || entry.holder === this.context.instance);
  }

  #drop(): void {
    const prepared = this.#prepared;
    if (!prepared) return;
    this.#prepared = undefined;
    prepared.unwanted.abort();
    this.context.spawn(async () => {
      const workspace = await prepared.workspace;
      if (workspace) await closeWorkspace(workspace);
    });
  }

  async #prepare({ id: task, repo: name }: QueueEntry, signal: AbortSignal): Promise<Workspace | undefined> {
    const { bus, clock, config, dataDir, cacheDir } = this.context;
    const repo = findRepo(config, name);
    const mirror = await openMirror(dataDir, repo);
    const head = await mirror.fetch(signal);
    if (!head) return undefined;
    const onSetup = (text: string) =>
      audit(bus, { atMs: clock.now(), action: "command", task, repo: name, detail: createRedactor(config).text(text) });
    const place = { dataDir, cacheDir, sandbox: config.sandbox, configPath: config.path, mirror, repo };
    const opened = await openWorkspace({ ...place, commit: head.commit, setupCommit: head.commit, onSetup, signal });
    if (!opened.ok) throw new Error(opened.reason);
    return opened.workspace;
  }
}
