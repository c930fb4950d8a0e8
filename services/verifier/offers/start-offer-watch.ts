import { isDeepStrictEqual } from "node:util";
import { type NextRun, repeat } from "#shared/base/repeat.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { asLeader } from "#shared/bus/lease.js";
import type { RepoConfig } from "#shared/config/config.js";
import { namesOf } from "#shared/config/lookup.js";
import { answeredUpTo, type RepoState } from "#shared/domain/repo-state.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { isFollowed, newsOf, recordOffersFollowed } from "#shared/store/followed-offers.js";
import { followQueue } from "#shared/store/queue.js";
import { repoStore } from "#shared/store/repos.js";
import { openThreadStore } from "#shared/store/threads.js";
import type { OfferWatch } from "./offer-watch.js";

interface Followed {
  repo: RepoConfig;
  wakeup: Wakeup;
  /** Made at first use, so that an installation with no offers does not hold its code. */
  watch?: OfferWatch;
  /** The report that the last look came after, and when that was on the calendar and in real time. */
  last: { report: number; atMs: number; realMs: number };
  /** The milestones that have been looked at since. */
  news: Map<string, number>;
}

/** Looks at all that a repo has followed at each report and each poll, and at a task whenever it has news. A repo with none costs nothing. */
export function startOfferWatch(context: ActorContext): void {
  const { bus, clock, config, instance, spawn } = context;
  const entries = new Map<string, QueueEntry>();
  const reports = new Map<string, number>();
  /** The repo of each open thread, by task. */
  const threads = new Map<string, string>();
  const repos = config.repos.map(
    (repo): Followed => ({
      repo,
      wakeup: new Wakeup(),
      last: { report: -1, atMs: 0, realMs: 0 },
      news: new Map(),
    }),
  );
  const changed = new Wakeup();
  const names = new Set(namesOf(config.repos));
  const isNeeded = () =>
    [...entries.values()].some((entry) => isFollowed(entry) && names.has(entry.repo)) ||
    [...threads].some(([id, repo]) => !entries.has(id) && names.has(repo));
  /** Once set, every repo's loop ends, after the look that it is in. */
  let hasRunOut = false;

  function wakeAll(): void {
    hasRunOut ||= !isNeeded();
    changed.wake();
    for (const { wakeup } of repos) wakeup.wake();
  }

  async function followRepo(each: Followed, signal: AbortSignal): Promise<NextRun | "stop"> {
    if (hasRunOut) return "stop";
    const { repo, last } = each;
    const own = [...entries.values()].filter((entry) => entry.repo === repo.name);
    const news = newsOf(
      own,
      [...threads].flatMap(([id, name]) => (name === repo.name ? id : [])),
    );
    const followed = [...new Set([...own.filter(isFollowed).map(({ id }) => id), ...news.keys()])];
    if (followed.length === 0) return {};
    const report = reports.get(repo.name) ?? 0;
    // People merge in real time, whatever the calendar does.
    const leftMs = () => repo.pollMs - Math.max(clock.now() - each.last.atMs, performance.now() - each.last.realMs);
    const isWhole = report !== last.report || leftMs() <= 0;
    const due = isWhole ? followed : followed.filter((id) => news.get(id) !== each.news.get(id));
    if (due.length > 0) {
      each.watch ??= new (await import("./offer-watch.js")).OfferWatch(context, repo);
      await each.watch.follow(due, isWhole, signal);
    }
    if (report !== last.report || !isDeepStrictEqual(news, each.news))
      await recordOffersFollowed(bus, repo.name, report, news);
    each.news = news;
    if (isWhole) each.last = { report, atMs: clock.now(), realMs: performance.now() };
    return { atMs: each.last.atMs + repo.pollMs, afterMs: Math.max(0, leftMs()) };
  }

  async function lead(signal: AbortSignal): Promise<void> {
    hasRunOut = !isNeeded();
    await Promise.all(
      repos.map((each) => repeat({ signal, clock, wakeup: each.wakeup }, () => followRepo(each, signal))),
    );
  }

  const untilNeeded = () => repeat({ ...context, wakeup: changed }, () => (isNeeded() ? "stop" : {}));

  function onRepoChange(repo: string, state: RepoState | undefined): void {
    reports.set(repo, state ? answeredUpTo(state) : 0);
    wakeAll();
  }

  function onThreadChange(id: string, open: { repo: string } | undefined): void {
    if (open) threads.set(id, open.repo);
    else threads.delete(id);
    wakeAll();
  }

  const { signal } = context;
  spawn(() => openThreadStore(bus).watch({ signal, onChange: onThreadChange, onRestart: () => threads.clear() }));
  spawn(() => followQueue(bus, entries, signal, wakeAll));
  spawn(() => repoStore(bus).watch({ signal, onChange: onRepoChange }));
  spawn(() => asLeader(bus, { name: "follow-offers", holder: instance, signal }, lead, untilNeeded));
}
