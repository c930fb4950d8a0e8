import { ifProblem, messageOf, Problem, Setback } from "#shared/base/problem.js";
import type { RepoConfig } from "#shared/config/config.js";
import type { Redactor } from "#shared/config/redact.js";
import type { Work } from "#shared/domain/task/task.js";
import { importBundle } from "#shared/git/bundle.js";
import { changedPaths } from "#shared/git/diff.js";
import type { Mirror } from "#shared/git/mirror.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import {
  dropIgnoredOutput,
  keepIgnoredOutput,
  keptOutputOf,
  restoreIgnoredOutput,
} from "#shared/sandbox/ignored-output.js";
import { closeWorkspace, openWorkspace, snapshot, type Workspace } from "#shared/sandbox/workspace.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import { bumpOn } from "#shared/store/bump.js";
import type { HeldTask } from "#shared/store/held-task.js";
import { saveWork } from "#shared/store/work.js";

interface WorktreeSource {
  context: ActorContext;
  redact: Redactor;
  held: HeldTask;
  repo: RepoConfig;
  mirror: Mirror;
  base: string;
  onSetup(detail: string): Promise<void>;
}

/** A run's files. They are checked out, at the task's last checkpoint, when a step first needs them. */
export class Worktree {
  #opening: Promise<Workspace> | undefined;
  #savedSnapshot: string | undefined;

  readonly #attempt: number;

  constructor(private readonly source: WorktreeSource) {
    this.#attempt = source.held.task.attempts;
  }

  /** Throws a Problem or a Setback where setup fails. */
  open(): Promise<Workspace> {
    this.#opening ??= this.#checkOut();
    return this.#opening;
  }

  /** Stores what has changed since the last save, if anything has. No command may be writing. */
  async save(): Promise<Work | undefined> {
    const { context, redact, held, mirror, base } = this.source;
    const latest = await snapshot(await this.open());
    if (latest === this.#savedSnapshot) return undefined;
    const work = await saveWork(context.bus, held.task.id, { mirror, base, latest }, redact.secrets);
    this.#savedSnapshot = latest;
    return work;
  }

  /** Whether the files differ from how the task began. A change that is too large to save does. */
  async isChanged(): Promise<boolean> {
    const { context, held, mirror, base } = this.source;
    const { start } = held.task;
    const first = start ? await importBundle(mirror, await loadArtifact(context.bus, start.bundle)) : base;
    const latest = await snapshot(await this.open()).catch(ifProblem(() => undefined));
    return latest !== first && (!latest || (await changedPaths(mirror, first, latest)).length > 0);
  }

  /** Keeps what a failed step left behind from the steps that follow. */
  async discardUnsaved(): Promise<void> {
    const latest = await this.#opening?.then(snapshot).catch(() => undefined);
    if (latest !== this.#savedSnapshot) await this.#close();
  }

  /** If the attempt will go on later, what its steps have built is kept for it. */
  async close(goesOn: boolean): Promise<void> {
    const workspace = await this.#opening?.catch(() => undefined);
    if (!goesOn) await dropIgnoredOutput(this.#kept).catch(this.#noteLoss);
    else if (workspace) await keepIgnoredOutput(workspace, this.#kept).catch(this.#noteLoss);
    await this.#close();
  }

  get #kept() {
    const { context, held, base } = this.source;
    return keptOutputOf(context.cacheDir, held.task.id, [this.#attempt, base]);
  }

  readonly #noteLoss = (error: unknown): void => {
    const { context, held } = this.source;
    context.log.warn({ task: held.task.id }, `Its ignored build output is not kept: ${messageOf(error)}`);
  };

  async #close(): Promise<void> {
    const opening = this.#opening;
    this.#opening = undefined;
    await opening?.then(closeWorkspace, () => {});
  }

  async #checkOut(): Promise<Workspace> {
    const { context, held, repo, mirror, base, onSetup } = this.source;
    const { bus, config, dataDir, cacheDir } = context;
    const { work } = held.task;
    const commit = work ? await importBundle(mirror, await loadArtifact(bus, work.bundle)) : base;
    const place = { dataDir, cacheDir, mirror, repo, sandbox: config.sandbox, privatePaths: [config.path] };
    const bumped = (await bumpOn(bus, mirror, held.task.bump, base))?.dependencies;
    const setup = { setupCommit: bumped ?? base, isApproved: bumped !== undefined };
    const opened = await openWorkspace({ ...place, commit, ...setup, onSetup, signal: held.signal });
    // Work that is stored was made on a setup that worked, so that setup will most likely work again.
    if (!opened.ok) throw opened.isOutage || work ? new Setback(opened.reason) : new Problem(opened.reason);
    await restoreIgnoredOutput(opened.workspace, this.#kept, held.signal).catch(this.#noteLoss);
    this.#savedSnapshot = commit;
    return opened.workspace;
  }
}
