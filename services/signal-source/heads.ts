import { isDeepStrictEqual } from "node:util";
import { hashOf } from "#shared/base/hash.js";
import { ifProblem, isProblem, type Problem } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { clip } from "#shared/base/text.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { asLeader } from "#shared/bus/lease.js";
import type { RepoConfig } from "#shared/config/config.js";
import { namesOf } from "#shared/config/lookup.js";
import type { CheckResult } from "#shared/domain/check.js";
import { answeredUpTo, type HeadReport, type RepoState, UNSEEN_REPO, withAsk } from "#shared/domain/repo-state.js";
import type { RedCheck, Signal } from "#shared/domain/signal.js";
import type { Head } from "#shared/git/remote.js";
import { lookAtRemote } from "#shared/git/remote-refs.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { setTrouble } from "#shared/store/notices.js";
import { askForChecks, repoStore } from "#shared/store/repos.js";
import { sendRedCheck } from "#shared/store/signals.js";

/** Spreads the polls of many repos, which would otherwise all start git in the same instant for ever. */
const STAGGER_MS = 100;

/** Each repo's record, as it was last heard. */
type RepoStates = ReadonlyMap<string, RepoState | undefined>;

/**
 * Asks the verifier for each repo's checks at every start, since the config or the machine may have changed, and then
 * whenever a poll finds something that its last report did not.
 */
export async function startHeads(context: ActorContext, states: RepoStates): Promise<void> {
  const { bus, config, instance, signal } = context;
  await Promise.all(config.repos.map((repo) => askForChecks(bus, repo.name)));
  context.spawn(() =>
    asLeader(bus, { name: "poll-heads", holder: instance, signal }, async (leading) => {
      await Promise.all(
        config.repos.map((repo, index) => poll({ ...context, signal: leading }, repo, index * STAGGER_MS, states)),
      );
    }),
  );
}

function poll({ bus, clock, log, signal }: ActorContext, repo: RepoConfig, delayMs: number, states: RepoStates) {
  let wasUnreachable = false;
  return repeat({ signal, clock, first: { afterMs: delayMs } }, async () => {
    const nextPollMs = clock.now() + repo.pollMs;
    const head = await lookAtRemote(repo, { signal }).catch(ifProblem((problem) => problem));
    if (signal.aborted) return "stop";
    if (isProblem(head) && !wasUnreachable) log.warn({ repo: repo.name }, head.message);
    wasUnreachable = isProblem(head);
    const ask = (state = UNSEEN_REPO) => (needsChecks(state, head, clock.now()) ? withAsk(state) : state);
    // Most polls find nothing new, and then cost NATS nothing.
    const known = states.get(repo.name);
    if (!known || known.announced < known.asked || ask(known) !== known) await repoStore(bus).update(repo.name, ask);
    // Commits come in real time, whatever the calendar does.
    return { atMs: nextPollMs, afterMs: repo.pollMs };
  });
}

/** A failed poll asks too: the verifier's own try tells a blip from a fault that the owner should hear of. */
function needsChecks(state: RepoState, seen: { head: Head; tags: string } | null | Problem, nowMs: number): boolean {
  if (state.announced < state.asked) return false;
  const wasUnreachable = state.report?.outcome === "unreachable";
  if (isProblem(seen)) return !wasUnreachable;
  const tags = state.report?.outcome === "checked" ? state.report.tags : undefined;
  const hasMoved = !isDeepStrictEqual(seen?.head ?? null, state.head) || (tags !== undefined && tags !== seen?.tags);
  return wasUnreachable || hasMoved || (state.retry !== null && state.retry.at_ms <= nowMs);
}

const FIRST_RETRY_MS = 60_000;
const LONGEST_RETRY_MS = 3_600_000;
const MAX_OUTPUT_CHARS = 8000;

/** Announces the verifier's reports: red checks as signals, and faults as one notice each. Every copy may do it. */
export function startReports(context: ActorContext): RepoStates {
  const { bus, config, signal, spawn } = context;
  const watched = new Set(namesOf(config.repos));
  const unannounced = new Set<string>();
  const wakeup = new Wakeup();
  const states = new Map<string, RepoState | undefined>();
  function onChange(repo: string, state: RepoState | undefined): void {
    states.set(repo, state);
    if (!state || !watched.has(repo) || state.announced >= answeredUpTo(state)) return;
    unannounced.add(repo);
    wakeup.wake();
  }
  spawn(() => repoStore(bus).watch({ signal, onChange }));
  spawn(() =>
    repeat({ signal, wakeup }, async () => {
      for (const repo of unannounced) {
        unannounced.delete(repo);
        await announce(context, repo);
      }
      return {};
    }),
  );
  return states;
}

async function announce({ bus, clock, log }: ActorContext, repo: string): Promise<void> {
  const state = await repoStore(bus).get(repo);
  if (!state?.report || state.announced >= state.report.asked) return;
  const { report } = state;
  for (const { red, red_since_ask } of state.streaks) {
    if (red && red_since_ask > state.announced) await sendRedCheck(bus, redSignal(repo, state, red, red_since_ask));
  }
  const errors = resultsOf(report).filter((result) => result.outcome === "error");
  async function tell(what: string, title: string, body: string): Promise<void> {
    await setTrouble(bus, `repo-${what}:${repo}`, { title, body, repo }, clock.now());
    if (body) log.error({ repo }, `${title}. ${body}`);
  }
  await tell("reach", `${repo} cannot be reached`, report.outcome === "unreachable" ? report.reason : "");
  if (report.outcome !== "unreachable") await tell("checks", `The checks of ${repo} cannot run`, describe(errors));

  await repoStore(bus).update(repo, (current) => {
    if (!current || current.announced >= report.asked) return current;
    const earlier = current.retry?.errors ?? 0;
    const at_ms = clock.now() + Math.min(FIRST_RETRY_MS * 2 ** earlier, LONGEST_RETRY_MS);
    return { ...current, announced: report.asked, retry: errors.length > 0 ? { errors: earlier + 1, at_ms } : null };
  });
}

function resultsOf(report: HeadReport | null): CheckResult[] {
  return report?.outcome === "checked" ? report.results : [];
}

function redSignal(repo: string, { head, report }: RepoState, check: RedCheck, ask: number): Signal {
  const { name, commit } = check;
  const failure = resultsOf(report).find((result) => result.name === name && result.outcome === "fail");
  return {
    id: `red-${hashOf([repo, name, ask], 12)}`,
    kind: "check_failed",
    repo,
    key: name,
    session: null,
    summary: `The check ${name} is red on ${head?.branch} at ${commit.slice(0, 8)}.`,
    data: { branch: head?.branch, commit, output: clip(failure?.output ?? "", MAX_OUTPUT_CHARS) },
    check,
  };
}

/** A failed setup gives every check the same reason, which is told once. */
function describe(errors: CheckResult[]): string {
  const reasons = [...new Set(errors.map((error) => error.reason))];
  const namesWith = (reason: string) => namesOf(errors.filter((error) => error.reason === reason)).join(", ");
  return reasons.map((reason) => `${namesWith(reason)}: ${reason}`).join("\n");
}
