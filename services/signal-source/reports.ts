import { createHash } from "node:crypto";
import { repeat } from "#shared/base/repeat.js";
import { clip } from "#shared/base/text.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { namesOf } from "#shared/config/lookup.js";
import type { CheckResult } from "#shared/domain/check.js";
import { answeredUpTo, type HeadReport, type RepoState } from "#shared/domain/repo-state.js";
import type { RedCheck, Signal } from "#shared/domain/signal.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { clearTrouble, raiseOrRestateTrouble } from "#shared/store/notices.js";
import { repoStore } from "#shared/store/repos.js";
import { sendRedCheck } from "#shared/store/signals.js";

const FIRST_RETRY_MS = 60_000;
const LONGEST_RETRY_MS = 3_600_000;
const MAX_OUTPUT_CHARS = 8000;

/** Announces the verifier's reports: red checks as signals, and faults as one notice each. Every copy may do it. */
export function startReports(context: ActorContext): void {
  const { bus, config, signal, spawn } = context;
  const watched = new Set(namesOf(config.repos));
  const unannounced = new Set<string>();
  const wakeup = new Wakeup();
  function onChange(repo: string, state: RepoState | undefined): void {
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
}

async function announce(context: ActorContext, repo: string): Promise<void> {
  const { bus, clock } = context;
  const state = await repoStore(bus).get(repo);
  if (!state?.report || state.announced >= state.report.asked) return;
  const { report } = state;
  for (const { red, red_since_ask } of state.streaks) {
    if (red && red_since_ask > state.announced) await sendRedCheck(bus, redSignal(repo, state, red, red_since_ask));
  }
  const errors = resultsOf(report).filter((result) => result.outcome === "error");
  const unreachable = report.outcome === "unreachable" ? report.reason : undefined;
  await keepTrouble(context, repo, "reach", `${repo} cannot be reached`, unreachable);
  if (!unreachable) await keepTrouble(context, repo, "checks", `The checks of ${repo} cannot run`, describe(errors));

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
  const cause = createHash("sha256").update(JSON.stringify([repo, name, ask]));
  return {
    id: `red-${cause.digest("hex").slice(0, 12)}`,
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
function describe(errors: CheckResult[]): string | undefined {
  const reasons = [...new Set(errors.map((error) => error.reason))];
  const namesWith = (reason: string) => namesOf(errors.filter((error) => error.reason === reason)).join(", ");
  return reasons.map((reason) => `${namesWith(reason)}: ${reason}`).join("\n") || undefined;
}

async function keepTrouble(context: ActorContext, repo: string, what: string, title: string, body: string | undefined) {
  const { bus, clock, log } = context;
  const key = `repo-${what}:${repo}`;
  if (body === undefined) return clearTrouble(bus, key);
  await raiseOrRestateTrouble(bus, key, { title, body, repo }, clock.now());
  log.error({ repo }, `${title}. ${body}`);
}
