import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { Alarm } from "#shared/base/clock.js";
import { isProblem, type Problem } from "#shared/base/problem.js";
import { pause } from "#shared/base/wakeup.js";
import { asLeader } from "#shared/bus/lease.js";
import type { RepoConfig } from "#shared/config/config.js";
import { type RepoState, UNSEEN_REPO, withAsk } from "#shared/domain/repo-state.js";
import { type Head, remoteHead } from "#shared/git/remote.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { askForChecks, repoStore } from "#shared/store/repos.js";

/** Spreads the polls of many repos, which would otherwise all start git in the same instant for ever. */
const STAGGER_MS = 100;

type Sight = Head | null | Problem;

/**
 * Asks the verifier for each repo's checks at every start, since the config or the machine may have changed, and then
 * whenever a poll finds something that its last report did not.
 */
export async function startHeads(context: ActorContext): Promise<void> {
  const { bus, config, instance, signal } = context;
  await Promise.all(config.repos.map((repo) => askForChecks(bus, repo.name)));
  context.spawn(() =>
    asLeader(bus, { name: "poll-heads", holder: instance, signal }, async (leading) => {
      setMaxListeners(0, leading);
      await Promise.all(config.repos.map((repo, index) => poll(context, repo, index * STAGGER_MS, leading)));
    }),
  );
}

async function poll({ bus, clock, log }: ActorContext, repo: RepoConfig, delayMs: number, signal: AbortSignal) {
  const alarm = new Alarm(clock);
  let wasUnreachable = false;
  await pause(delayMs, signal);
  while (!signal.aborted) {
    const nextPollMs = clock.now() + repo.pollMs;
    const sight = await look(repo, signal);
    if (signal.aborted) return;
    if (isProblem(sight) && !wasUnreachable) log.warn({ repo: repo.name }, sight.message);
    wasUnreachable = isProblem(sight);
    await repoStore(bus).update(repo.name, (state = UNSEEN_REPO) =>
      needsChecks(state, sight, clock.now()) ? withAsk(state) : state,
    );
    // Commits come in real time, whatever the calendar does.
    await alarm.waitUntil(nextPollMs, signal, repo.pollMs);
  }
}

async function look(repo: RepoConfig, signal: AbortSignal): Promise<Sight> {
  try {
    return await remoteHead(repo, { signal });
  } catch (error) {
    if (isProblem(error)) return error;
    throw error;
  }
}

/** A failed poll asks too: the verifier's own try tells a blip from a fault that the owner should hear of. */
function needsChecks(state: RepoState, sight: Sight, nowMs: number): boolean {
  if (state.announced < state.asked) return false;
  const wasUnreachable = state.report?.outcome === "unreachable";
  if (isProblem(sight)) return !wasUnreachable;
  return (
    wasUnreachable || !isDeepStrictEqual(sight, state.head) || (state.retry !== null && state.retry.at_ms <= nowMs)
  );
}
