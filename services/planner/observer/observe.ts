import { isProblem } from "#shared/base/problem.js";
import { headline } from "#shared/base/text.js";
import { withLease } from "#shared/bus/lease.js";
import { named } from "#shared/config/lookup.js";
import { formatLocal } from "#shared/domain/calendar.js";
import { isClockKind, isOwnSession, type Signal } from "#shared/domain/signal.js";
import { blankSignal } from "#shared/domain/signal-body.js";
import type { Task } from "#shared/domain/task/task.js";
import { remoteHead } from "#shared/git/remote-refs.js";
import { audit } from "#shared/store/audit.js";
import { sendNotice } from "#shared/store/notices.js";
import { answerRequests, type Scan, type ScanResult, scanRequests } from "#shared/store/planner-requests.js";
import { readQueue } from "#shared/store/queue.js";
import { sessionStore } from "#shared/store/sessions.js";
import {
  combined,
  noTask,
  originOf,
  outcomeOf,
  type Planning,
  propose,
  type SignalResult,
  signalText,
} from "../planning.js";
import {
  type Actions,
  ensureObserverState,
  OBSERVER_TOOLS,
  type ObserverState,
  saveObserverState,
  takeAction,
} from "./actions.js";
import { consult, modelObstacle } from "./consult.js";
import { contextPack, OBSERVER_SYSTEM, type ObserverInput } from "./context-pack.js";
import { MAX_REPORTS_REMEMBERED, unseenReports } from "./reports.js";

/** One look at a time over all copies, so that each sees the tasks of the one before. */
export const OBSERVER_LEASE = "observer";
const MAX_DECISIONS = 10;

export interface Occasion {
  /** Names this occasion. Looking again under the same name repeats the answer and asks no model. */
  ref: string;
  signal: Signal;
  /** Null for what belongs to no repo. */
  repo: string | null;
  /** A person's scan looks even where nothing has changed or too much is open. */
  scan?: { dryRun: boolean };
}

export interface Observation extends SignalResult {
  /** `postponed`: the model was not reached, and may be later. The last look still stands. */
  ended: "looked" | "unchanged" | "skipped" | "gave_up" | "postponed";
  created: Task[];
  notices: string[];
}

type ObserverAnswer = NonNullable<ObserverState["last"]>;

function unseen(ended: Observation["ended"], reason: string): Observation {
  return { ...noTask(reason), ended, created: [], notices: [] };
}

/** Asks the Observer's model about one repo and carries out its answer. The caller holds `OBSERVER_LEASE`. */
export async function observe(planning: Planning, occasion: Occasion): Promise<Observation> {
  try {
    return await askAndAct(planning, occasion);
  } catch (error) {
    if (!isProblem(error) || planning.signal.aborted) throw error;
    return unseen("postponed", error.message);
  }
}

async function askAndAct(planning: Planning, occasion: Occasion): Promise<Observation> {
  const { bus, config, clock } = planning;
  const { ref, signal, repo, scan } = occasion;
  const input = await inputFor(planning, occasion);
  const { head, seen } = input;
  if (seen.last?.ref === ref) return act(planning, occasion, seen.last);

  const activity = Math.max(seen.activity, input.sessions[0]?.sequence ?? 0);
  if (isClockKind(signal.kind) && head === seen.commit && activity === seen.activity) {
    return unseen("unchanged", "Nothing has changed since the Observer's last look, so no model was asked.");
  }
  const crowding = scan ? undefined : whyCrowded(input, config.limits.maxOpenOffers);
  if (crowding) return unseen("skipped", crowding);
  const obstacle = await modelObstacle(planning);
  if (obstacle) return unseen(obstacle.lasting ? "skipped" : "postponed", obstacle.reason);

  const actions: Actions = { tasks: [], notices: [] };
  const reports = await unseenReports(bus, repo, seen.reports ?? []);
  const consultation = await consult(planning, {
    lease: OBSERVER_LEASE,
    system: OBSERVER_SYSTEM,
    prompt: await contextPack(planning, input, reports),
    tools: OBSERVER_TOOLS,
    take: (call) => takeAction(actions, call, config, repo),
  });
  if (consultation.ended === "unanswered") return unseen("postponed", consultation.reason);
  const last = { ref, actions, failure: consultation.ended === "gave_up" ? consultation.reason : null };
  if (!scan?.dryRun) {
    const decision = `${formatLocal(clock.now(), config.timezone)} ${signal.kind}: ${describe(actions)}`;
    const decisions = [...seen.decisions, headline(decision, 400)].slice(-MAX_DECISIONS);
    const shown = [...(seen.reports ?? []), ...reports.map(({ id }) => id)].slice(-MAX_REPORTS_REMEMBERED);
    await saveObserverState(bus, repo, { v: 1, commit: head, activity, decisions, last, reports: shown });
  }
  return act(planning, occasion, last);
}

/** The head comes from the remote, since the one on record may be a poll behind. */
async function inputFor(
  { bus, config, signal: stop }: Planning,
  { signal, repo: name }: Occasion,
): Promise<ObserverInput> {
  const repo = name === null ? undefined : named(config.repos, name);
  const head = (repo && (await remoteHead(repo, { signal: stop }))?.commit) ?? null;
  const sessions = [...(await sessionStore(bus).all()).values()].filter(
    (each) => each.repo === name && !isOwnSession(each.session),
  );
  const queue = await readQueue(bus);
  return {
    ...{ signal, repo, head },
    seen: await ensureObserverState(bus, name, head),
    sessions: sessions.sort((a, b) => b.sequence - a.sequence),
    openTasks: queue.filter((entry) => name === null || entry.repo === name),
  };
}

/** More work would only wait, so it is not worth a model's time to find any. */
function whyCrowded({ repo, openTasks }: ObserverInput, limit: number): string | undefined {
  const waiting = openTasks.filter(({ state, source }) => state === "offered" || source === "observer").length;
  if (!repo || waiting < limit) return undefined;
  return `The Observer was not asked: ${repo.name} has ${waiting} open offers and Observer's tasks (limits.max_open_offers).`;
}

function describe({ tasks, notices }: Actions): string {
  const deeds = [...tasks.map(({ goal }) => `task "${goal}"`), ...notices.map((notice) => `notice "${notice}"`)];
  return deeds.join("; ") || "no action";
}

/** Safe to repeat. */
async function act(planning: Planning, occasion: Occasion, { actions, failure }: ObserverAnswer): Promise<Observation> {
  const { bus, clock } = planning;
  const { ref, signal, scan } = occasion;
  const repo = occasion.repo ?? undefined;
  const dryRun = scan?.dryRun ?? false;
  const event = signalText(signal);
  const cause = { origin: originOf(signal), context: event.text ? [event] : [] };
  const outcomes = failure ? [noTask(`The Observer gave up. ${failure}`)] : [];
  const created: Task[] = [];
  for (const task of actions.tasks) {
    const proposed = await propose(planning, { ...task, ...cause, source: "observer" }, { dryRun });
    const outcome = outcomeOf(proposed, signal.id, "The Observer");
    if (outcome.tasks.length > 0) created.push(proposed.task);
    if (!dryRun || outcome.tasks.length === 0) outcomes.push(outcome);
  }
  const id = `observer:${encodeURIComponent(`${ref}:${repo}`)}`;
  for (const body of dryRun ? [] : actions.notices) {
    await sendNotice(bus, id, { title: `The Observer, on ${repo ?? signal.kind}`, body, repo }, clock.now());
    outcomes.push(noTask("The Observer sent a notification."));
  }
  if (!failure && actions.tasks.length + actions.notices.length === 0) {
    outcomes.push(noTask("The Observer found nothing to do."));
  }
  const detail = `${signal.kind}${dryRun ? " (dry run)" : ""}: ${describe(actions)}`;
  await audit(bus, { id, atMs: clock.now(), action: "observer_decided", repo, detail });
  return { ...combined(outcomes), ended: failure ? "gave_up" : "looked", created, notices: actions.notices };
}

/** Runs the Observer for `nightkeep scan`, until the signal aborts. */
export function answerScans(planning: Planning): Promise<void> {
  const { bus, instance, signal } = planning;
  const requests = scanRequests(bus);
  return answerRequests(requests, signal, async (request, key) => {
    // The answer is stored under the lease, or another copy would pay for the same dry run.
    await withLease(bus, { name: OBSERVER_LEASE, holder: instance, signal }, async (held) => {
      if ((await requests.get(key))?.answer !== null) return;
      const answer = await scan({ ...planning, signal: held }, request, key);
      await requests.update(key, (now) => now && { ...now, answer });
    });
    return (await requests.get(key))?.answer ?? undefined;
  });
}

async function scan(planning: Planning, { repo, dry_run }: Scan, key: string): Promise<ScanResult> {
  if (!named(planning.config.repos, repo)) {
    return { repo, ok: false, reason: "The planner's config has no such repo. Restart it.", tasks: [], notices: [] };
  }
  const signal = { ...blankSignal("scan", `scan-${key}`), repo, summary: "The owner asked for a look at this repo." };
  const { ended, reason, created, notices } = await observe(planning, {
    ref: key,
    signal,
    repo,
    scan: { dryRun: dry_run },
  });
  return { repo, ok: ended === "looked", reason, tasks: created, notices };
}
