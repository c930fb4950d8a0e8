import { isDeepStrictEqual } from "node:util";
import { ifProblem, isProblem, type Problem } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { asLeader } from "#shared/bus/lease.js";
import type { RepoConfig } from "#shared/config/config.js";
import { type RepoState, UNSEEN_REPO, withAsk } from "#shared/domain/repo-state.js";
import { type Head, remoteHead } from "#shared/git/remote.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { askForChecks, repoStore } from "#shared/store/repos.js";

/** Spreads the polls of many repos, which would otherwise all start git in the same instant for ever. */
const STAGGER_MS = 100;

/**
 * Asks the verifier for each repo's checks at every start, since the config or the machine may have changed, and then
 * whenever a poll finds something that its last report did not.
 */
export async function startHeads(context: ActorContext): Promise<void> {
  const { bus, config, instance, signal } = context;
  await Promise.all(config.repos.map((repo) => askForChecks(bus, repo.name)));
  context.spawn(() =>
    asLeader(bus, { name: "poll-heads", holder: instance, signal }, async (leading) => {
      await Promise.all(config.repos.map((repo, index) => poll(context, repo, index * STAGGER_MS, leading)));
    }),
  );
}

function poll({ bus, clock, log }: ActorContext, repo: RepoConfig, delayMs: number, signal: AbortSignal) {
  let wasUnreachable = false;
  return repeat({ signal, clock, first: { afterMs: delayMs } }, async () => {
    const nextPollMs = clock.now() + repo.pollMs;
    const head = await remoteHead(repo, { signal }).catch(ifProblem((problem) => problem));
    if (signal.aborted) return "stop";
    if (isProblem(head) && !wasUnreachable) log.warn({ repo: repo.name }, head.message);
    wasUnreachable = isProblem(head);
    await repoStore(bus).update(repo.name, (state = UNSEEN_REPO) =>
      needsChecks(state, head, clock.now()) ? withAsk(state) : state,
    );
    // Commits come in real time, whatever the calendar does.
    return { atMs: nextPollMs, afterMs: repo.pollMs };
  });
}

/** A failed poll asks too: the verifier's own try tells a blip from a fault that the owner should hear of. */
function needsChecks(state: RepoState, head: Head | null | Problem, nowMs: number): boolean {
  if (state.announced < state.asked) return false;
  const wasUnreachable = state.report?.outcome === "unreachable";
  if (isProblem(head)) return !wasUnreachable;
  return wasUnreachable || !isDeepStrictEqual(head, state.head) || (state.retry !== null && state.retry.at_ms <= nowMs);
}
