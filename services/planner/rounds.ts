import { type NextRun, repeat } from "#shared/base/repeat.js";
import { Wakeup } from "#shared/base/wakeup.js";
import type { RepoState } from "#shared/domain/repo-state.js";
import type { Skill } from "#shared/domain/skill.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { backlogStore } from "#shared/store/backlog.js";
import { answerRequests, roundRequests } from "#shared/store/planner-requests.js";
import { queueStore } from "#shared/store/queue.js";
import { repoStore } from "#shared/store/repos.js";
import { ensureObserverState } from "./observer/actions.js";
import { queueBacklog } from "./queue-backlog.js";
import { startSecondTries } from "./rules.js";
import { runRoutines } from "./skills/run-skill.js";
import { agendaStore, concludeChecks, isAgendaSettled, observeAgenda } from "./triage.js";

/** For what no watch tells: a lease, a pause or a provider's block ending, or budget coming free. */
const WAITING_POLL_MS = 2000;
const AFTER_PROBLEM_MS = 30_000;

/** Runs each of the planner's recurring rounds whenever something that it depends on changes. Any copy may do any. */
export function startRounds(context: ActorContext, skills: Skill[]): void {
  const { bus, signal, spawn } = context;
  const firstHeads = new Map<string, string | null>();
  const looked = new Set<string>();

  /** A Problem, such as a full disk or a record from a newer release, costs no restart. */
  function startRound(round: () => Promise<NextRun>): Wakeup {
    const wakeup = new Wakeup();
    spawn(() => repeat({ ...context, wakeup, afterProblemMs: AFTER_PROBLEM_MS }, round));
    return wakeup;
  }

  const routines = startRound(async () => ({ atMs: await runRoutines(context, skills) }));
  const backlog = startRound(async () => ({ atMs: await queueBacklog(context) }));
  const checks = startRound(() => concludeChecks(context).then(() => ({})));
  const observer = startRound(async () => ((await observeAgenda(context)) ? { afterMs: WAITING_POLL_MS } : {}));
  const secondTries = startRound(() => startSecondTries(context).then(() => ({})));
  const newRepos = startRound(() => noteFirstHeads().then(() => ({})));

  async function noteFirstHeads(): Promise<void> {
    for (const [repo, commit] of firstHeads) {
      await ensureObserverState(bus, repo, commit);
      firstHeads.delete(repo);
    }
  }

  function onRepoChange(repo: string, state: RepoState | undefined): void {
    if (!state?.report) return;
    routines.wake();
    checks.wake();
    if (looked.has(repo) || state.report.outcome === "unreachable") return;
    looked.add(repo);
    firstHeads.set(repo, state.head?.commit ?? null);
    newRepos.wake();
  }

  /** The end of a task may let its routine run again, unblock more of its backlog, or call for a second fix. */
  const waitingForEnd = new Map<string, Wakeup>();
  function onQueueChange(id: string, entry: QueueEntry | undefined): void {
    if (entry?.source === "skill") waitingForEnd.set(id, routines);
    if (entry?.source === "backlog") waitingForEnd.set(id, backlog);
    if (entry?.fixes) waitingForEnd.set(id, secondTries);
    if (entry) return;
    waitingForEnd.get(id)?.wake();
    waitingForEnd.delete(id);
  }

  function onAgendaChange(): void {
    checks.wake();
    observer.wake();
  }

  spawn(() => repoStore(bus).watch({ signal, onChange: onRepoChange }));
  spawn(() => queueStore(bus).watch({ signal, onChange: onQueueChange, onRestart: secondTries.wake }));
  spawn(() => backlogStore(bus).watch({ signal, onChange: backlog.wake }));
  spawn(() => agendaStore(bus).watch({ signal, onChange: onAgendaChange }));
  spawn(() =>
    answerRequests(roundRequests(bus), signal, async () => {
      if (!(await isAgendaSettled(context))) return false;
      await noteFirstHeads();
      await runRoutines(context, skills);
      await queueBacklog(context);
      await startSecondTries(context);
      return true;
    }),
  );
}
