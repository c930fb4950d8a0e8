import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import type { Config } from "#shared/config/config.js";
import { answeredUpTo } from "#shared/domain/repo-state.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { hasEnded } from "#shared/domain/task/task.js";
import { readQueue } from "./queue.js";
import { getRepoState } from "./repos.js";

/** By repo, the `asked` of the latest report after which the verifier has looked at its offers. */
const followedStore = recordStore("offer_looks", z.object({ v: z.literal(1), report: z.number() }));

/** Offers, and fixes that a green check would make needless. */
export function isFollowed({ state, fixes }: QueueEntry): boolean {
  return state === "offered" || (fixes !== null && !hasEnded(state));
}

export async function recordOffersFollowed(bus: Bus, repo: string, report: number): Promise<void> {
  await followedStore(bus).update(repo, (look) => (look && look.report >= report ? look : { v: 1 as const, report }));
}

/** Whether every repo's offers and open fixes have been looked at since its latest report. Ask the tasks after this. */
export async function offersSettled(bus: Bus, config: Pick<Config, "repos">): Promise<boolean> {
  const followed = new Set((await readQueue(bus)).filter(isFollowed).map(({ repo }) => repo));
  for (const { name } of config.repos.filter((repo) => followed.has(repo.name))) {
    const report = answeredUpTo(await getRepoState(bus, name));
    if (((await followedStore(bus).get(name))?.report ?? 0) < report) return false;
  }
  return true;
}
