import { type NextRun, repeat } from "#shared/base/repeat.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { asLeader } from "#shared/bus/lease.js";
import type { RepoConfig } from "#shared/config/config.js";
import { namesOf } from "#shared/config/lookup.js";
import { answeredUpTo, type RepoState } from "#shared/domain/repo-state.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { serviceActor } from "#shared/runtime/service-actor.js";
import { isFollowed, recordOffersFollowed } from "#shared/store/followed-offers.js";
import { followQueue } from "#shared/store/queue.js";
import { repoStore } from "#shared/store/repos.js";
import type { OfferWatch } from "./offers/offer-watch.js";

interface Followed {
  repo: RepoConfig;
  wakeup: Wakeup;
  /** Made at first use, so that an installation with no offers does not hold its code. */
  watch?: OfferWatch;
  /** The report that the last look came after, and when that was on the calendar and in real time. */
  last: { report: number; atMs: number; realMs: number };
}

// Looks at each repo's offers and open fixes at each report and each poll. A repo that has none costs nothing.
serviceActor(async (context) => {
  const { bus, clock, config, instance, spawn } = context;
  const entries = new Map<string, QueueEntry>();
  const reports = new Map<string, number>();
  const repos = config.repos.map(
    (repo): Followed => ({
      repo,
      wakeup: new Wakeup(),
      last: { report: -1, atMs: 0, realMs: 0 },
    }),
  );
  const changed = new Wakeup();
  const names = new Set(namesOf(config.repos));
  const isNeeded = () => [...entries.values()].some((entry) => isFollowed(entry) && names.has(entry.repo));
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
    const followed = [...entries.values()].filter((entry) => entry.repo === repo.name && isFollowed(entry));
    if (followed.length === 0) return {};
    const report = reports.get(repo.name) ?? 0;
    // People merge in real time, whatever the calendar does.
    const leftMs = repo.pollMs - Math.max(clock.now() - last.atMs, performance.now() - last.realMs);
    if (report === last.report && leftMs > 0) return { atMs: last.atMs + repo.pollMs, afterMs: leftMs };
    each.watch ??= new (await import("./offers/offer-watch.js")).OfferWatch(context, repo);
    await each.watch.follow(followed, signal);
    if (report !== last.report) await recordOffersFollowed(bus, repo.name, report);
    each.last = { report, atMs: clock.now(), realMs: performance.now() };
    return { atMs: each.last.atMs + repo.pollMs, afterMs: repo.pollMs };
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

  const { signal } = context;
  spawn(() => followQueue(bus, entries, signal, wakeAll));
  spawn(() => repoStore(bus).watch({ signal, onChange: onRepoChange }));
  spawn(() => asLeader(bus, { name: "follow-offers", holder: instance, signal }, lead, untilNeeded));
});
