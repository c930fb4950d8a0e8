import { isProblem, Problem } from "#shared/base/problem.js";
import { openPurse, type Purse } from "#shared/budget/reservation.js";
import type { RepoConfig } from "#shared/config/config.js";
import { findRepo } from "#shared/config/lookup.js";
import { attemptBudget, checkClaimsCanFit, routesLeft, taskClaims } from "#shared/config/spending.js";
import { budgetLeft, NO_USAGE } from "#shared/domain/budget.js";
import { type Claim, DAILY_ACCOUNT } from "#shared/domain/ledger.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import type { Task } from "#shared/domain/task/task.js";
import { hasCommit, type Mirror, openMirror } from "#shared/git/mirror.js";
import { type HeldTask, taskLease } from "#shared/store/held-task.js";
import type { Share } from "../pool/capacity.js";
import type { Executor } from "./executor.js";
import { Journal } from "./journal.js";
import { waitForProvider } from "./provider-waits.js";
import type { Parking } from "./run.js";
import { runSteps } from "./schedule.js";
import { stepsEnded } from "./summary.js";
import { Worktree } from "./worktree.js";

const HAND_BACK: HolderEvent = { type: "release" };

/** Takes a task as far as it can go. The event that lets go of it comes last, when nothing of the run is left. */
export async function runTask(executor: Executor, held: HeldTask, share: Share): Promise<void> {
  const last = await reserveAndRun(executor, held, share).catch((error): HolderEvent => {
    if (!isProblem(error) || held.signal.aborted) throw error;
    return { type: "fail", reason: executor.redact.text(error.message) };
  });
  if (held.signal.aborted) return;
  const { id, state, reason } = await held.apply(last);
  executor.context.log.info({ task: id, state }, reason);
}

async function reserveAndRun(executor: Executor, held: HeldTask, share: Share): Promise<HolderEvent> {
  const { context } = executor;
  const { config, clock } = context;
  const { task } = held;
  const repo = findRepo(config, task.repo);
  if (task.fix && !task.fix.command && config.providers.length === 0) throw diagnosisAlone(task);
  for (const provider of new Set(routesLeft(config, task).map((route) => route.provider))) {
    const parking = await waitForProvider(context, provider);
    if (parking) return parking;
  }
  const claims = taskClaims(config, task, clock.now());
  checkClaimsCanFit(claims);
  const purse = await openPurse(context, {
    id: `${task.id}/${held.fence}`,
    lease: taskLease(task.id),
    budget: budgetLeft(attemptBudget(config, task), task.attempt?.used ?? NO_USAGE),
    claims,
    onSpend: (used, inFlight) => held.apply({ type: "spend", used, inFlight }),
  });
  if (!purse) return waitForBudget(claims);
  try {
    return await attempt(executor, held, { repo, purse, share });
  } finally {
    await purse.settle();
  }
}

function diagnosisAlone({ summary }: Task): Problem {
  const finding = summary?.split("\n", 1).join() ?? "The check is red.";
  const cause = `${finding} Its fix command did not mend it, and no provider is configured, so no agent can.`;
  return new Problem(cause, "Add one under [[providers]].");
}

function waitForBudget(claims: Claim[]): Parking {
  const source = claims.some(({ account }) => account.name === DAILY_ACCOUNT)
    ? "today's budget"
    : "its provider's quota";
  const tokens = Math.max(...claims.map(({ amount }) => amount.tokens));
  const reason = `It waits until ${source} can cover a whole attempt, which may use ${tokens} tokens.`;
  return { type: "park", waitingFor: "budget", reason };
}

async function attempt(
  executor: Executor,
  held: HeldTask,
  { repo, purse, share }: { repo: RepoConfig; purse: Purse; share: Share },
): Promise<HolderEvent> {
  const { dataDir, log } = executor.context;
  const mirror = await openMirror(dataDir, repo);
  let base: Task["base"];
  try {
    base = await fetchBase(mirror, held);
  } catch (error) {
    if (!isProblem(error)) throw error;
    return { type: "postpone", reason: executor.redact.text(error.message) };
  }
  if (!base) throw new Problem(`Repo "${repo.name}" has no commits.`, "Push one, then retry the task.");
  const { id, reason } = await held.apply({ type: "attempt_started", base });
  log.info({ task: id, state: "running" }, reason);

  const journal = new Journal(executor, held);
  const onSetup = (detail: string) => journal.audit("command", detail);
  const worktree = new Worktree(executor, held, { repo, mirror, base: base.commit, onSetup });
  const run = { ...executor, held, repo, purse, worktree, journal };
  try {
    const stop = await runSteps(run, share);
    if (!stop) return await stepsEnded(run);
    return stop.ended === "parked" ? stop.parking : HAND_BACK;
  } finally {
    await Promise.all([worktree.close(), journal.flush()]);
  }
}

/** The task's base, or the watched branch's head where it has none. Throws a Problem if the remote is out of reach. */
async function fetchBase(mirror: Mirror, { task: { base }, signal }: HeldTask): Promise<Task["base"]> {
  if (base && (await hasCommit(mirror, base.commit))) return base;
  const head = await mirror.fetch(signal);
  return base ?? head;
}
