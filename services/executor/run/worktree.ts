import { Problem } from "#shared/base/problem.js";
import type { RepoConfig } from "#shared/config/config.js";
import type { Work } from "#shared/domain/task/task.js";
import { createBundle, importBundle } from "#shared/git/bundle.js";
import { patchBetween } from "#shared/git/diff.js";
import type { Mirror } from "#shared/git/mirror.js";
import { closeWorkspace, openWorkspace, snapshot, type Workspace } from "#shared/sandbox/workspace.js";
import { loadArtifact, saveArtifact } from "#shared/store/artifacts.js";
import type { HeldTask } from "#shared/store/held-task.js";
import type { Executor } from "./executor.js";

export interface Source {
  repo: RepoConfig;
  mirror: Mirror;
  base: string;
  onSetup(detail: string): Promise<void>;
}

/** A run's files. They are checked out, at the task's last checkpoint, when a step first needs them. */
export class Worktree {
  #opening: Promise<Workspace> | undefined;
  #savedSnapshot: string | undefined;

  constructor(
    private readonly executor: Executor,
    private readonly held: HeldTask,
    private readonly source: Source,
  ) {}

  /** Throws a Problem where setup fails. */
  open(): Promise<Workspace> {
    this.#opening ??= this.#checkOut();
    return this.#opening;
  }

  /** Stores what has changed since the last save, if anything has. No command may be writing. */
  async save(): Promise<Work | undefined> {
    const { mirror, base } = this.source;
    const latest = await snapshot(await this.open());
    if (latest === this.#savedSnapshot) return undefined;
    const diff = await patchBetween(mirror, base, latest);
    // Steps that undo each other have changed nothing.
    const commit = diff === "" ? base : latest;
    const { context, redact } = this.executor;
    const { id } = this.held.task;
    const [bundle, patch] = await Promise.all([
      createBundle(mirror, base, commit).then((bytes) => saveArtifact(context.bus, id, "bundle", bytes)),
      saveArtifact(context.bus, id, "patch", redact.secrets(diff)),
    ]);
    this.#savedSnapshot = latest;
    return { commit, bundle, patch };
  }

  /** Keeps what a failed step left behind from the steps that follow. */
  async discardUnsaved(): Promise<void> {
    const latest = await this.#opening?.then(snapshot).catch(() => undefined);
    if (latest !== this.#savedSnapshot) await this.close();
  }

  async close(): Promise<void> {
    const opening = this.#opening;
    this.#opening = undefined;
    await opening?.then(closeWorkspace, () => {});
  }

  async #checkOut(): Promise<Workspace> {
    const { context, headStart } = this.executor;
    const { mirror, base } = this.source;
    const { id, work } = this.held.task;
    const commit = work ? await importBundle(mirror, await loadArtifact(context.bus, work.bundle)) : base;
    const ready = work ? undefined : await headStart.take(id, base, this.held.signal);
    const workspace = ready ?? (await this.#openAt(commit));
    this.#savedSnapshot = commit;
    return workspace;
  }

  async #openAt(commit: string): Promise<Workspace> {
    const { config, dataDir, cacheDir } = this.executor.context;
    const { repo, mirror, base, onSetup } = this.source;
    const opened = await openWorkspace({
      dataDir,
      cacheDir,
      mirror,
      repo,
      commit,
      setupCommit: base,
      sandbox: config.sandbox,
      configPath: config.path,
      onSetup,
      signal: this.held.signal,
    });
    if (!opened.ok) throw new Problem(opened.reason);
    return opened.workspace;
  }
}
