import { isProblem } from "#shared/base/problem.js";
import type { RepoConfig } from "#shared/config/config.js";
import { createRedactor } from "#shared/config/redact.js";
import type { RepoState } from "#shared/domain/repo-state.js";
import type { OutsideEvent } from "#shared/domain/task/events.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { branchOf, type Task } from "#shared/domain/task/task.js";
import type { Forge } from "#shared/forge/forge.js";
import { openForge } from "#shared/forge/forges.js";
import { importBundle } from "#shared/git/bundle.js";
import { containsPatch } from "#shared/git/diff.js";
import { hasCommit, type Mirror, openMirror } from "#shared/git/mirror.js";
import { type Head, remoteBranches } from "#shared/git/remote.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import { audit } from "#shared/store/audit.js";
import { getRepoState } from "#shared/store/repos.js";
import { changeTask, getTasks } from "#shared/store/tasks.js";
import { clearRepoTrouble } from "../repo-troubles.js";
import { ensurePullRequest } from "./offer-text.js";

interface RemoteState {
  mirror: Mirror;
  branches: Map<string, string>;
  head: Head;
  state: RepoState;
  forge: Forge | undefined;
}

/** Finds out what has become of one repo's offers, and which of its fixes are no longer needed. */
export class OfferWatch {
  /** By offered commit, the head that was last found not to hold its patch. */
  #searched = new Map<string, string>();

  constructor(
    private readonly context: ActorContext,
    private readonly repo: RepoConfig,
  ) {}

  async follow(followed: QueueEntry[], signal: AbortSignal): Promise<void> {
    const { bus, clock, dataDir, log } = this.context;
    const state = await getRepoState(bus, this.repo.name);
    const ids = followed.map(({ id }) => id);
    const tasks = (await getTasks(bus, ids)).filter(
      (task) =>
        task.state === "offered" || (task.fix && (isGreen(state, task.fix.check) || greenSince(state, task.fix))),
    );
    this.#searched = new Map(
      [...this.#searched].filter(([commit]) => tasks.some(({ offer }) => offer?.commit === commit)),
    );
    if (tasks.length === 0) return;

    await this.#patiently(signal, async () => {
      const mirror = await openMirror(dataDir, this.repo);
      // In this order, so that a branch that was merged and then deleted is never taken for declined.
      const branches = await remoteBranches(this.repo, { signal });
      const head = await mirror.fetch(signal);
      if (!head) return;
      const forge = this.repo.forge && (await openForge(this.repo.forge, signal));
      for (const task of tasks) {
        await this.#patiently(signal, async () => {
          const event = await this.#fateOf(task, { mirror, branches, head, state, forge });
          signal.throwIfAborted();
          const changed = event && (await changeTask(bus, task.id, event, clock.now()));
          if (changed?.ok) log.info({ task: task.id, repo: task.repo }, changed.task.reason);
          if (!event && forge && task.state === "offered" && !task.url) await this.#openLate(forge, task);
        });
      }
    });
  }

  async #fateOf(task: Task, remote: RemoteState): Promise<OutsideEvent | undefined> {
    const { head, branches, state, forge } = remote;
    if (task.state === "offered") {
      if (await this.#hasReached(task, remote)) return settled("merged", `Its change has reached ${head.branch}.`);
      const pull = task.url ? await forge?.pullAt(task.url) : undefined;
      if (pull?.state === "merged") return settled("merged", "Its pull request was merged.");
      if (pull?.state === "closed") return settled("declined", "Its pull request was closed.");
      if (!branches.has(branchOf(task))) return settled("declined", `Its branch ${branchOf(task)} was deleted.`);
    }
    const { fix, base } = task;
    const green = fix && greenSince(state, fix)?.slice(0, 8);
    if (green)
      return { type: "cancel", reason: `The check ${fix.check} was green at ${green}, so its failure is a new one.` };
    // A report on any commit but the present head may be older than the failure.
    const isCurrent = state.head?.commit === head.commit && head.commit !== (base?.commit ?? fix?.first_red);
    if (!fix || !isCurrent || !isGreen(state, fix.check)) return undefined;
    return {
      type: "cancel",
      reason: `The check ${fix.check} is green again, on ${head.branch} at ${head.commit.slice(0, 8)}.`,
    };
  }

  /** For an offer that was made while the forge was failing, or before the repo had one. */
  async #openLate(forge: Forge, task: Task): Promise<void> {
    const { bus, clock, config } = this.context;
    const { url } = await ensurePullRequest(forge, createRedactor(config).value(task));
    const id = `${task.id}:pull_request:${task.offer?.commit}`;
    await audit(bus, {
      id,
      atMs: clock.now(),
      action: "pull_request",
      task: task.id,
      repo: task.repo,
      detail: `Opened ${url}`,
    });
    await clearRepoTrouble(this.context, task.repo, "pulls");
    await changeTask(bus, task.id, { type: "offer_linked", url }, clock.now());
  }

  async #hasReached({ offer, base }: Task, { mirror, head }: RemoteState): Promise<boolean> {
    if (!offer || !base || head.commit === base.commit || this.#searched.get(offer.commit) === head.commit)
      return false;
    try {
      if (!(await hasCommit(mirror, offer.commit)))
        await importBundle(mirror, await loadArtifact(this.context.bus, offer.bundle));
    } catch (error) {
      if (!isProblem(error)) throw error;
      // If the remote still answers, a force-push has taken the base away, and the patch can no longer be looked for.
      await mirror.fetch();
      return false;
    }
    if (await containsPatch(mirror, head.commit, base.commit, offer.commit)) return true;
    this.#searched.set(offer.commit, head.commit);
    return false;
  }

  /** A remote or forge that fails is tried again at the next look. The owner hears of it from signal-source. */
  async #patiently(signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (signal.aborted || !isProblem(error)) throw error;
      this.context.log.warn({ repo: this.repo.name }, `Its offers could not be followed. ${error.message}`);
    }
  }
}

function isGreen({ streaks }: RepoState, check: string | null): boolean {
  return streaks.some(({ name, outcome }) => name === check && outcome === "pass");
}

/** The green head between the fix's failure and a later one, which has a task of its own. No look may have seen it. */
function greenSince({ streaks }: RepoState, { check, first_red }: NonNullable<Task["fix"]>): string | null {
  const red = streaks.find(({ name }) => name === check)?.red;
  return red && red.first_red !== first_red ? red.last_green : null;
}

function settled(outcome: "merged" | "declined", reason: string): OutsideEvent {
  return { type: "offer_settled", outcome, reason };
}
