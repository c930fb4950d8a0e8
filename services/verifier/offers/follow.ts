import { setMaxListeners } from "node:events";
import { asLeader } from "../../../shared/bus/lease.js";
import type { RepoConfig } from "../../../shared/config/config.js";
import { answeredUpTo } from "../../../shared/domain/repo-state.js";
import type { QueueEntry } from "../../../shared/domain/task/queue-entry.js";
import { Alarm } from "../../../shared/service/alarm.js";
import type { ActorContext } from "../../../shared/service/service-actor.js";
import { isFollowed, recordOfferLook } from "../../../shared/store/offer-looks.js";
import { followQueue } from "../../../shared/store/queue.js";
import { repoStore } from "../../../shared/store/repos.js";
import { OfferWatch } from "./offer-watch.js";

/** Looks at each repo's offers and open fixes at each report and each poll. A repo that has none costs nothing. */
export function startFollowingOffers(context: ActorContext): void {
  const { bus, instance, signal } = context;
  context.spawn(() =>
    asLeader(bus, { name: "follow-offers", holder: instance, signal }, (leading) => follow(context, leading)),
  );
}

async function follow(context: ActorContext, signal: AbortSignal): Promise<void> {
  const { bus, clock, config } = context;
  const entries = new Map<string, QueueEntry>();
  const reports = new Map<string, number>();
  const repos = config.repos.map((repo) => ({ repo, alarm: new Alarm(clock) }));
  setMaxListeners(0, signal);

  function ringAll(): void {
    for (const { alarm } of repos) alarm.ring();
  }

  async function followRepo(repo: RepoConfig, alarm: Alarm): Promise<void> {
    const watch = new OfferWatch(context, repo);
    let last = { report: -1, atMs: 0, realMs: 0 };
    while (!signal.aborted) {
      const followed = [...entries.values()].filter((entry) => entry.repo === repo.name && isFollowed(entry));
      const report = reports.get(repo.name) ?? 0;
      // People merge in real time, whatever the calendar does.
      const leftMs = repo.pollMs - Math.max(clock.now() - last.atMs, performance.now() - last.realMs);
      if (followed.length === 0) await alarm.waitUntil(null, signal);
      else if (report === last.report && leftMs > 0) await alarm.waitUntil(last.atMs + repo.pollMs, signal, leftMs);
      else {
        await watch.look(followed, signal);
        if (report !== last.report) await recordOfferLook(bus, repo.name, report);
        last = { report, atMs: clock.now(), realMs: performance.now() };
      }
    }
  }

  await Promise.all([
    followQueue(bus, entries, signal, ringAll),
    repoStore(bus).watch({
      signal,
      onChange(repo, state) {
        reports.set(repo, state ? answeredUpTo(state) : 0);
        ringAll();
      },
    }),
    ...repos.map(({ repo, alarm }) => followRepo(repo, alarm)),
  ]);
}
