import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import type { Config } from "#shared/config/config.js";
import { answeredUpTo } from "#shared/domain/repo-state.js";
import { isOnOffer, type QueueEntry } from "#shared/domain/task/queue-entry.js";
import { hasEnded } from "#shared/domain/task/task.js";
import { readQueue } from "./queue.js";
import { getRepoState } from "./repos.js";
import { openThreadStore } from "./threads.js";

/** By repo: the `asked` of the latest report, and the digest of the news, after which the verifier has looked. */
const followedStore = recordStore(
  "offer_looks",
  z.object({ v: z.literal(1), report: z.number(), news: z.string().optional() }),
);

/** Offers, fixes that a green check would make needless, and work that an issue is told of. */
export function isFollowed(entry: QueueEntry): boolean {
  return (
    isOnOffer(entry) ||
    (entry.fixes !== null && !hasEnded(entry.state)) ||
    (entry.has_thread === true && entry.has_started)
  );
}

/** By task, its last milestone, for those of one repo's whose milestones may have to be told on the forge. */
export function newsOf(entries: QueueEntry[], openThreads: string[]): Map<string, number> {
  const queued = new Set(entries.map(({ id }) => id));
  const telling = entries.filter((entry) => isFollowed(entry) && (entry.state === "offered" || entry.has_thread));
  const ended = openThreads.filter((id) => !queued.has(id));
  return new Map([
    ...telling.map(({ id, announced }) => [id, announced] as const),
    ...ended.map((id) => [id, -1] as const),
  ]);
}

const digestOf = (news: Map<string, number>) => hashOf([...news].sort(), 16);

export async function recordOffersFollowed(
  bus: Bus,
  repo: string,
  report: number,
  seen: Map<string, number>,
): Promise<void> {
  const news = digestOf(seen);
  await followedStore(bus).update(repo, (look) =>
    look && look.report >= report && look.news === news
      ? look
      : { v: 1 as const, report: Math.max(report, look?.report ?? 0), news },
  );
}

/** By repo, the `asked` of the latest report after which its bots' pull requests were looked at. */
const botLookStore = recordStore("bot_looks", z.object({ v: z.literal(1), report: z.number() }));

export async function recordBotsLookedAt(bus: Bus, repo: string, report: number): Promise<void> {
  await botLookStore(bus).update(repo, (look) => (look && look.report >= report ? look : { v: 1 as const, report }));
}

export async function botsSettled(bus: Bus, config: Pick<Config, "repos">): Promise<boolean> {
  for (const { name } of config.repos.filter(({ mendPulls }) => mendPulls.length > 0)) {
    if (((await botLookStore(bus).get(name))?.report ?? 0) < answeredUpTo(await getRepoState(bus, name))) return false;
  }
  return true;
}

/** Whether all that is followed has been looked at since its repo's latest report and its own news. Ask the tasks after this. */
export async function offersSettled(bus: Bus, config: Pick<Config, "repos">): Promise<boolean> {
  const [queue, threads] = await Promise.all([readQueue(bus), openThreadStore(bus).all()]);
  for (const { name } of config.repos) {
    const entries = queue.filter(({ repo }) => repo === name);
    const news = newsOf(
      entries,
      [...threads].flatMap(([id, { repo }]) => (repo === name ? id : [])),
    );
    if (news.size === 0 && !entries.some(isFollowed)) continue;
    const report = answeredUpTo(await getRepoState(bus, name));
    const look = await followedStore(bus).get(name);
    if ((look?.report ?? 0) < report || (news.size > 0 && look?.news !== digestOf(news))) return false;
  }
  return true;
}
