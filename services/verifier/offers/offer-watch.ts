import { isProblem } from "#shared/base/problem.js";
import type { RepoConfig } from "#shared/config/config.js";
import { createRedactor } from "#shared/config/redact.js";
import type { OutsideEvent } from "#shared/domain/task/events.js";
import { hasEnded, standingOffer, type Task } from "#shared/domain/task/task.js";
import { commentOnce } from "#shared/forge/comments.js";
import { type Forge, isForgeProblem, type PullRequest } from "#shared/forge/forge.js";
import { openForge } from "#shared/forge/forges.js";
import { openMirror } from "#shared/git/mirror.js";
import { remoteBranches } from "#shared/git/remote-refs.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { audit } from "#shared/store/audit.js";
import { issueOf } from "#shared/store/backlog.js";
import { getRepoState } from "#shared/store/repos.js";
import { changeTask, getTasks } from "#shared/store/tasks.js";
import { clearRepoTrouble, isForgeTroubled, raiseRepoTrouble } from "../repo-troubles.js";
import { fateOf, mayBeNeedless } from "./fate.js";
import type { Look } from "./look.js";
import { replyText } from "./offer-text.js";
import { ensurePullRequest } from "./pull-request.js";
import { askedByConflict, askedByRedCi, askedByReview } from "./revision-causes.js";
import { followThread, ISSUE_GONE } from "./thread.js";

const MAX_REMEMBERED = 1000;

/** Stays with one repo's offers until they are settled, and with its open fixes and the threads of its tasks. */
export class OfferWatch {
  readonly #found = new Map<string, unknown>();
  #isForbidden = false;

  constructor(
    private readonly context: ActorContext,
    private readonly repo: RepoConfig,
  ) {}

  /** `isWhole` says that `ids` are all the repo's followed tasks. */
  async follow(ids: string[], isWhole: boolean, signal: AbortSignal): Promise<void> {
    const { context, repo } = this;
    const { bus, config } = context;
    const state = await getRepoState(bus, repo.name);
    const tasks = await getTasks(bus, ids);
    const forge = repo.forge && (await openForge(repo.forge, signal));
    this.#isForbidden = false;
    // Before the remote is looked at, so that an issue which a merge has closed never cancels that merge's task.
    const issueless = new Set<Task>();
    for (const task of tasks)
      if (!hasEnded(task.state) && (await issueOf(bus, task))?.state === "closed") issueless.add(task);

    const watched = tasks.filter(
      (task) => !hasEnded(task.state) && (standingOffer(task) || issueless.has(task) || mayBeNeedless(state, task)),
    );
    await this.#patiently(signal, async () => {
      if (watched.length === 0) return;
      const mirror = await openMirror(context.dataDir, repo);
      // In this order, so that a branch that was merged and then deleted is never taken for declined.
      const branches = await remoteBranches(repo, { signal });
      const head = await mirror.fetch(signal);
      if (!head) return;
      const look = { context, repo, mirror, branches, head, state, forge, signal, remembered: this.#remembered };
      for (const task of watched)
        await this.#patiently(signal, () => this.#followTask(look, task, issueless.has(task)));
    });

    if (!forge || config.mode === "observe") return;
    const threaded = tasks.filter(({ origin }) => origin.thread !== undefined).map(({ id }) => id);
    for (const task of await getTasks(bus, threaded))
      await this.#patiently(signal, () => followThread(context, forge, task));
    if (isWhole && !this.#isForbidden) await clearRepoTrouble(context, repo.name, "comments");
  }

  async #followTask(look: Look, task: Task, isIssueless: boolean): Promise<void> {
    const { context, forge, signal } = look;
    const isPulled = standingOffer(task) && task.url;
    // Whatever becomes of the forge, a merge and a conflict show in git.
    let forgeFault: unknown;
    const pull = await (isPulled ? forge?.pullAt(isPulled) : undefined)?.catch((error) => {
      forgeFault = error;
      return undefined;
    });
    const fate = await fateOf(look, task, pull);
    if (forgeFault && !(fate?.type === "offer_settled" && fate.outcome === "merged")) throw forgeFault;
    if (await this.#apply(task, fate ?? (isIssueless ? { type: "cancel", reason: ISSUE_GONE } : undefined), signal))
      return;
    if (task.state !== "offered" || context.config.mode === "observe") return;

    const steps: (() => Promise<OutsideEvent | undefined> | undefined)[] = [
      () => (forge && !task.url ? this.#openLate(look, forge, task) : undefined),
      () => forge && pull && this.#reply(forge, task, pull),
      () => forge && pull && askedByReview(look, forge, task, pull),
      () => askedByConflict(look, task, pull),
      () => forge && askedByRedCi(look, forge, task),
    ];
    // Each on its own, since a token that may not read the one may still read the other.
    for (const step of steps) {
      if (await this.#patiently(signal, async () => this.#apply(task, await step(), signal))) return;
    }
  }

  /** Says whether the task has left the state that it was read in. */
  async #apply(task: Task, event: OutsideEvent | undefined, signal: AbortSignal): Promise<boolean> {
    const { bus, clock, config, log } = this.context;
    signal.throwIfAborted();
    const safe = event?.type === "offer_settled" ? createRedactor(config).value(event) : event;
    const changed = safe && (await changeTask(bus, task.id, safe, clock.now()));
    if (!changed?.ok) return false;
    if (changed.task.reason !== task.reason) log.info({ task: task.id, repo: task.repo }, changed.task.reason);
    return changed.task.state !== task.state;
  }

  /** For an offer that was made while the forge was failing, or before the repo had one. */
  async #openLate({ repo, mirror }: Look, forge: Forge, task: Task): Promise<OutsideEvent> {
    const { context } = this;
    const { bus, clock, config } = context;
    const { url } = await ensurePullRequest({ context, repo, mirror, forge }, createRedactor(config).value(task));
    const id = `${task.id}:pull_request:${task.offer?.commit}`;
    await audit(bus, {
      id,
      atMs: clock.now(),
      action: "pull_request",
      task: task.id,
      repo: task.repo,
      detail: `Opened ${url}`,
    });
    await clearRepoTrouble(context, task.repo, "pulls");
    return { type: "offer_linked", url };
  }

  async #reply(forge: Forge, { id, replies = [] }: Task, pull: PullRequest): Promise<undefined> {
    const { bus, clock, config } = this.context;
    for (const reply of replies) {
      await commentOnce(forge, pull.number, reply.key, createRedactor(config).text(replyText(reply)));
      await changeTask(bus, id, { type: "reply_sent", key: reply.key }, clock.now());
    }
  }

  #remembered = async <T>(key: string, find: () => Promise<T>): Promise<T> => {
    if (this.#found.size > MAX_REMEMBERED) this.#found.clear();
    if (!this.#found.has(key)) this.#found.set(key, await find());
    // A key starts with the name of what is found, so it always has the same type.
    return this.#found.get(key) as T;
  };

  /** A remote or forge that fails is tried again at the next look. The owner hears of an outage from signal-source. */
  async #patiently<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T | undefined> {
    const { context, repo } = this;
    try {
      return await work();
    } catch (error) {
      if (signal.aborted || !isProblem(error)) throw error;
      context.log.warn({ repo: repo.name }, `Its offers could not be followed. ${error.message}`);
      if (!isForgeProblem(error, "forbidden") || (await isForgeTroubled(context, repo.name))) return undefined;
      this.#isForbidden = true;
      await raiseRepoTrouble(context, repo.name, "comments", error.message);
      return undefined;
    }
  }
}
