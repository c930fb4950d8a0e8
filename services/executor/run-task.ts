// A task's way through the executor. run-steps.ts takes it on through each step, and actions.ts says what a step does.

import { formatUsd } from "#shared/app/figures.js";
import { ifProblem, Problem, Setback } from "#shared/base/problem.js";
import { Reservation, reserveBudget } from "#shared/budget/reservation.js";
import type { Config } from "#shared/config/config.js";
import { findRepo } from "#shared/config/lookup.js";
import { attemptBudget, checkClaimsCanFit, routesLeft, taskClaims } from "#shared/config/spending.js";
import { budgetLeft, NO_USAGE } from "#shared/domain/budget.js";
import { DAILY_ACCOUNT } from "#shared/domain/ledger.js";
import { usesAgent } from "#shared/domain/plan.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import { attemptSteps, editsByAgent } from "#shared/domain/task/steps.js";
import { hasEnded, pendingApprovals, type Task } from "#shared/domain/task/task.js";
import { hasCommit, type Mirror, openMirror } from "#shared/git/mirror.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { type HeldTask, taskLease } from "#shared/store/held-task.js";
import { knownRefusal } from "#shared/store/remote-rules.js";
import { waitForProvider } from "./agent-step.js";
import type { TaskCapacity } from "./capacity.js";
import { type Executor, Journal, outputsOf, type Parking, type Run } from "./run.js";
import { runSteps } from "./run-steps.js";
import { Worktree } from "./worktree.js";

/** Takes a task as far as it can go. The event that lets go of it comes last, when nothing of the run is left. */
export async function runTask(executor: Executor, held: HeldTask, capacity: TaskCapacity): Promise<void> {
  const last = await attempt(executor, held, capacity);
  if (held.signal.aborted) return;
  const { id, state, reason } = await held.apply(last);
  executor.context.log.info({ task: id, state }, reason);
}

/** The pipeline. Each stage may end it, with the event that puts the task down. A Problem fails the task. */
async function attempt(executor: Executor, held: HeldTask, capacity: TaskCapacity): Promise<HolderEvent> {
  const { context } = executor;
  const repo = findRepo(context.config, held.task.repo);
  requireProvider(context.config, held.task);

  const isUnpaid = !held.task.attempt && editsByAgent(attemptSteps(held.task));
  const refusal = isUnpaid && (await knownRefusal(context.bus, repo, context.clock.now()));
  if (refusal) return { type: "postpone", reason: `It waits, since its offer would be refused too. ${refusal}` };

  const parking = await waitForProviders(context, held.task);
  if (parking) return parking;

  // If it fails, the step starts a thread of its own.
  if (attemptSteps(held.task).some(usesAgent)) void executor.pool.warmUp().catch(() => {});
  // Before the budget is reserved, which other tasks would have to do without while a remote hangs.
  const mirror = await openMirror(context.dataDir, { ...repo, aside: (call) => capacity.aside(repo.name, call) });
  const base = await fetchBase(mirror, held).catch(ifProblem(({ message }) => Promise.reject(new Setback(message))));
  if (!base) throw new Problem(`Repo "${repo.name}" has no commits.`, "Push one, then retry the task.");

  const reservation = await reserveAttempt(context, held);
  if (!(reservation instanceof Reservation)) return reservation;

  let run: Run | undefined;
  let goesOn = true;
  try {
    run = await startRun({ ...executor, held, repo, reservation }, mirror, base);
    const event = (await runSteps(run, capacity)) ?? (await summarise(run));
    goesOn = event.type !== "steps_ended" || pendingApprovals(held.task).length > 0;
    return event;
  } finally {
    await Promise.all([run?.worktree.close(goesOn && !hasEnded(held.task.state)), run?.journal.flush()]).finally(() =>
      reservation.settle(),
    );
  }
}

/** With no provider, a fix that its command did not mend ends with its diagnosis. */
function requireProvider({ providers }: Config, { fix, summary }: Task): void {
  if (!fix || fix.command || providers.length > 0) return;
  const finding = summary?.split("\n", 1).join() ?? "The check is red.";
  const cause = `${finding} Its fix command did not mend it, and no provider is configured, so no agent can.`;
  throw new Problem(cause, "Add one under [[providers]].");
}

async function waitForProviders(context: ActorContext, task: Task): Promise<Parking | undefined> {
  for (const route of routesLeft(context.config, task)) {
    const parking = await waitForProvider(context, route);
    if (parking) return parking;
  }
  return undefined;
}

/** Reserves all that the attempt may still use, or says how the task must wait for it. */
async function reserveAttempt(context: ActorContext, held: HeldTask): Promise<Reservation | Parking> {
  const { config, clock } = context;
  const { task } = held;
  const claims = taskClaims(config, task, clock.now());
  checkClaimsCanFit(claims);
  const reservation = await reserveBudget(context, {
    id: `${task.id}/${held.fence}`,
    lease: taskLease(task.id),
    budget: budgetLeft(attemptBudget(config, task), task.attempt?.used ?? NO_USAGE),
    claims,
    onSpend: (used, inFlight) => held.apply({ type: "spend", used, inFlight }),
  });
  if (reservation) return reservation;
  const isDaily = claims.some(({ account }) => account.name === DAILY_ACCOUNT);
  const source = isDaily ? "today's budget" : "its provider's quota";
  const tokens = Math.max(...claims.map(({ amount }) => amount.tokens));
  const usd = isDaily && config.limits.dailyUsd !== undefined ? Math.max(...claims.map(({ amount }) => amount.usd)) : 0;
  const reason = `It waits until ${source} can cover a whole attempt, which may use ${tokens} tokens${usd > 0 ? ` and ${formatUsd(usd)}` : ""}.`;
  return { type: "park", waitingFor: "budget", reason };
}

/** The task's base, or the watched branch's head where it has none. Throws a Problem if the remote is out of reach. */
async function fetchBase(mirror: Mirror, { task: { base }, signal }: HeldTask): Promise<Task["base"]> {
  if (base && (await hasCommit(mirror, base.commit))) return base;
  const head = await mirror.fetch(signal);
  return base ?? head;
}

async function startRun(
  parts: Omit<Run, "journal" | "worktree">,
  mirror: Mirror,
  base: NonNullable<Task["base"]>,
): Promise<Run> {
  const { id, reason } = await parts.held.apply({ type: "attempt_started", base });
  parts.context.log.info({ task: id, state: "running" }, reason);
  const journal = new Journal(parts, parts.held);
  const onSetup = (detail: string) => journal.audit("command", detail);
  return { ...parts, journal, worktree: new Worktree({ ...parts, mirror, base: base.commit, onSetup }) };
}

/** The summary is what the agents said, or without them what the last steps gave. */
async function summarise(run: Run): Promise<HolderEvent> {
  const { task } = run.held;
  const plan = attemptSteps(task);
  const idsIn = (wanted: string) => task.steps.filter(({ state }) => state === wanted).map(({ id }) => id);
  const doneIds = new Set(idsIn("done"));
  const done = plan.filter(({ id }) => doneIds.has(id));
  const depended = new Set(done.flatMap(({ depends_on }) => depends_on));
  const telling = done.some(usesAgent) ? done.filter(usesAgent) : done.filter(({ id }) => !depended.has(id));
  const failed = idsIn("failed");
  const told = telling.map(({ id }) => id);
  const [outputs, failures] = await Promise.all([outputsOf(run, told), outputsOf(run, failed)]);

  const parts = [...outputs, ...failures].filter(({ text }) => text.trim());
  const summary = parts.map(({ label, text }) => (parts.length > 1 ? `${label}: ` : "") + text.trim()).join("\n\n");
  const evidence = failures.map(({ label, text }) => {
    const reason = task.steps.find(({ id }) => id === label)?.reason ?? "";
    return { label: `failed step ${label}`, text: `${reason}\n${text}`.trim() };
  });
  // A fix command's chatter must not replace the diagnosis, which is all that a person gets if the fix fails.
  return { type: "steps_ended", summary: task.fix?.command ? "" : summary, evidence };
}
