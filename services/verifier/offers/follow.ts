import { setMaxListeners } from "node:events";
import { Alarm } from "#shared/base/clock.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { asLeader } from "#shared/bus/lease.js";
import type { RepoConfig } from "#shared/config/config.js";
import { namesOf } from "#shared/config/lookup.js";
import { answeredUpTo, type RepoState } from "#shared/domain/repo-state.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { isFollowed, recordOfferLook } from "#shared/store/offer-looks.js";
import { followQueue } from "#shared/store/queue.js";
import { repoStore } from "#shared/store/repos.js";
import { OfferWatch } from "./offer-watch.js";

const IDLE_MS = 3_600_000;

interface Followed {
  repo: RepoConfig;
  alarm: Alarm;
  watch: OfferWatch;
  /** The report that the last look came after, and when that was on the calendar and in real time. */
  last: { report: number; atMs: number; realMs: number };
}

/** Looks at each repo's offers and open fixes at each report and each poll. A repo that has none costs nothing. */
export function startFollowingOffers(context: ActorContext): void {
  const { bus, clock, config, instance, spawn } = context;
  const entries = new Map<string, QueueEntry>();
  const reports = new Map<string, number>();
  const repos = config.repos.map(
    (repo): Followed => ({
      repo,
      alarm: new Alarm(clock),
      watch: new OfferWatch(context, repo),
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
    for (const { alarm } of repos) alarm.wake();
  }

  async function followRepo(each: Followed, signal: AbortSignal): Promise<void> {
    const { repo, alarm, watch } = each;
    while (!signal.aborted && !hasRunOut) {
      const { last } = each;
      const followed = [...entries.values()].filter((entry) => entry.repo === repo.name && isFollowed(entry));
      const report = reports.get(repo.name) ?? 0;
      // People merge in real time, whatever the calendar does.
      const leftMs = repo.pollMs - Math.max(clock.now() - last.atMs, performance.now() - last.realMs);
      if (followed.length === 0) await alarm.waitUntil(null, signal);
      else if (report === last.report && leftMs > 0) await alarm.waitUntil(last.atMs + repo.pollMs, signal, leftMs);
      else {
        await watch.look(followed, signal);
        if (report !== last.report) await recordOfferLook(bus, repo.name, report);
        each.last = { report, atMs: clock.now(), realMs: performance.now() };
      }
    }
  }

  async function lead(signal: AbortSignal): Promise<void> {
    setMaxListeners(0, signal);
    hasRunOut = !isNeeded();
    await Promise.all(repos.map((each) => followRepo(each, signal)));
  }

  async function untilNeeded(): Promise<void> {
    while (!context.signal.aborted && !isNeeded()) await changed.wait(IDLE_MS, context.signal);
  }

  function onRepoChange(repo: string, state: RepoState | undefined): void {
    reports.set(repo, state ? answeredUpTo(state) : 0);
    wakeAll();
  }

  const { signal } = context;
  spawn(() => followQueue(bus, entries, signal, wakeAll));
  spawn(() => repoStore(bus).watch({ signal, onChange: onRepoChange }));
  spawn(() => asLeader(bus, { name: "follow-offers", holder: instance, signal }, lead, untilNeeded));
}
