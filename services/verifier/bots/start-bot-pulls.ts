import { ifProblem } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import { withLease } from "#shared/bus/lease.js";
import type { RepoConfig } from "#shared/config/config.js";
import { answeredUpTo } from "#shared/domain/repo-state.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { recordBotsLookedAt } from "#shared/store/followed-offers.js";
import { getRepoState, repoStore } from "#shared/store/repos.js";
import type { CheckSlots } from "../check-slots.js";

const FULL_POLL_MS = 500;

/** Looks at the pull requests of each repo's listed bots, at each poll and after each check of its head. */
export function startBotPulls(context: ActorContext, slots: CheckSlots): void {
  const { bus, clock, config, instance, log, signal, spawn } = context;

  async function inSlot<T>({ url }: RepoConfig, work: () => Promise<T>): Promise<T> {
    let slot = slots.take("heads", url);
    for (; !slot; slot = slots.take("heads", url)) {
      await pause(FULL_POLL_MS, signal);
      signal.throwIfAborted();
    }
    return work().finally(slot.release);
  }

  async function look(repo: RepoConfig, held: AbortSignal): Promise<void> {
    const report = answeredUpTo(await getRepoState(bus, repo.name));
    // Loaded here, since most installations list no bot.
    const { lookAtBotPulls } = await import("./bot-pulls.js");
    // The owner hears of a forge that fails from signal-source.
    await lookAtBotPulls(context, repo, held, {
      inSlot: (work) => inSlot(repo, work),
      aside: slots.asideFor(repo.url),
    }).catch(ifProblem(({ message }) => log.warn({ repo: repo.name }, message)));
    await recordBotsLookedAt(bus, repo.name, report);
  }

  for (const repo of config.repos.filter(({ mendPulls }) => mendPulls.length > 0)) {
    const wakeup = new Wakeup();
    spawn(() => repoStore(bus).watch({ signal, key: repo.name, onChange: wakeup.wake }));
    spawn(() =>
      repeat({ signal, clock, wakeup }, async () => {
        await withLease(bus, { name: `bot-pulls/${repo.name}`, holder: instance, signal }, (held) => look(repo, held));
        return { atMs: clock.now() + repo.pollMs, afterMs: repo.pollMs };
      }),
    );
  }
}
