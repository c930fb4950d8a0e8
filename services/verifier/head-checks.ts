import { isDiskFull, saysDiskIsFull } from "#shared/base/disk.js";
import { isProblem, messageOf } from "#shared/base/problem.js";
import { type NextRun, repeat } from "#shared/base/repeat.js";
import { pause } from "#shared/base/wakeup.js";
import { isOutage } from "#shared/bus/errors.js";
import { withLease } from "#shared/bus/lease.js";
import type { RepoConfig } from "#shared/config/config.js";
import { createRedactor } from "#shared/config/redact.js";
import { type CheckResult, checkResultSchema } from "#shared/domain/check.js";
import { type HeadReport, openAsk, type RepoState } from "#shared/domain/repo-state.js";
import { tagsSeen } from "#shared/git/mirror.js";
import type { Aside } from "#shared/git/remote.js";
import { type Checker, configuredChecks } from "#shared/judge/checks/checker.js";
import { blamingMachine } from "#shared/judge/checks/machine-fault.js";
import { giveUpCaches, untilRoom } from "#shared/runtime/disk-room.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import type { TaskSlot } from "#shared/runtime/work-on-tasks.js";
import { getRepoState, repoStore, saveReport } from "#shared/store/repos.js";
import type { CheckSlots } from "./check-slots.js";
import { openChecker } from "./open-checker.js";

const FULL_POLL_MS = 500;
/** Nobody is told when a dead holder's lease runs out. */
const LEASE_RETRY_MS = 1500;

/** Answers the asks for each repo's checks, oldest first. One copy checks a repo at a time. */
export function startHeadChecks(context: ActorContext, slots: CheckSlots): void {
  const { bus, config, instance, signal, spawn } = context;
  const wakeup = slots.wakeups.heads;
  const asking = new Set<RepoConfig>();
  const busy = new Set<RepoConfig>();

  function onChange(name: string, state: RepoState | undefined): void {
    const repo = config.repos.find((each) => each.name === name);
    if (!repo) return;
    if (state && openAsk(state)) asking.add(repo);
    else asking.delete(repo);
    wakeup.wake();
  }

  async function checkRepo(repo: RepoConfig, slot: TaskSlot): Promise<void> {
    const lease = { name: `checks/${repo.name}`, holder: instance, signal };
    let hadWork = false;
    await withLease(bus, lease, async (held) => {
      hadWork = await answer(context, repo, slots.asideFor(repo.url), held);
    }).finally(slot.release);
    if (!hadWork) await pause(LEASE_RETRY_MS, signal);
    // A repo that has asked again goes to the back of the line.
    asking.delete(repo);
    if (openAsk(await getRepoState(bus, repo.name))) asking.add(repo);
    busy.delete(repo);
    wakeup.wake();
  }

  function startChecks(): NextRun {
    for (const repo of asking) {
      if (busy.has(repo) || slots.waitsFor(repo.url)) continue;
      const slot = slots.take("heads", repo.url);
      if (!slot) return { afterMs: FULL_POLL_MS };
      busy.add(repo);
      spawn(() => checkRepo(repo, slot));
    }
    return {};
  }

  spawn(() => repoStore(bus).watch({ signal, onChange }));
  spawn(() => repeat({ signal, wakeup }, startChecks));
}

/** Says whether it answered an ask. */
async function answer(context: ActorContext, repo: RepoConfig, aside: Aside, signal: AbortSignal): Promise<boolean> {
  const { bus, config, log } = context;
  const ask = openAsk(await getRepoState(bus, repo.name));
  if (!ask) return false;
  const { asked, fresh } = ask;
  await untilRoom(context, signal);
  let report: HeadReport;
  try {
    const checker = await openChecker(context, repo, { signal, aside });
    const head = await checker.mirror.fetch(signal);
    report = head
      ? {
          outcome: "checked",
          asked,
          ...head,
          tags: await tagsSeen(checker.mirror),
          results: await resultsAt({ ...context, signal }, checker, head.commit, fresh),
        }
      : { outcome: "empty", asked };
  } catch (error) {
    if (!isProblem(error) && !saysDiskIsFull(error)) throw error;
    report = { outcome: "unreachable", asked, reason: messageOf(error) };
  }
  signal.throwIfAborted();
  // What went wrong on a full disk says nothing about the repo, so the ask stays open.
  if (isDiskFull(context.dataDir)) return false;
  if (reasonsIn(report).some(saysDiskIsFull)) await giveUpCaches(context);
  await saveReport(bus, repo.name, createRedactor(config).value(report));
  if (report.outcome === "checked") {
    const checks = Object.fromEntries(report.results.map(({ name, outcome }) => [name, outcome]));
    log.info({ repo: repo.name, commit: report.commit, checks }, "Checked the head");
  }
  return true;
}

function reasonsIn(report: HeadReport): string[] {
  if (report.outcome === "unreachable") return [report.reason];
  return report.outcome === "checked" ? report.results.map(({ reason }) => reason) : [];
}

/** A head that cannot be checked is an error of its checks, so that one repo never takes the service down. */
async function resultsAt(
  { bus, log, signal }: ActorContext,
  checker: Checker,
  commit: string,
  fresh: boolean,
): Promise<CheckResult[]> {
  try {
    const { streaks } = await getRepoState(bus, checker.repo.name);
    const results: CheckResult[] = [];
    for (const run of await checker.runTrusted(commit, configuredChecks(checker.repo), { fresh, watched: true })) {
      const lastGreen = streaks.find(({ name }) => name === run.name)?.last_green;
      results.push(checkResultSchema.parse(await blamingMachine(checker, commit, run, lastGreen)));
    }
    return results;
  } catch (error) {
    signal.throwIfAborted();
    if (isOutage(error)) throw error;
    log.warn({ repo: checker.repo.name, err: error }, "The head's checks did not finish");
    const failure = { outcome: "error", reason: messageOf(error), output: "", duration_ms: 0 } as const;
    return Object.keys(checker.repo.checks).map((name) => ({ name, ...failure }));
  }
}
