import { readLedger } from "#shared/budget/ledger.js";
import type { ProviderConfig } from "#shared/config/config.js";
import { accountOf, attemptBudget } from "#shared/config/spending.js";
import { type Budget, budgetLeft, NO_USAGE } from "#shared/domain/budget.js";
import { reservedFrom, spentFrom } from "#shared/domain/ledger.js";
import { answeredUpTo } from "#shared/domain/repo-state.js";
import type { Skill } from "#shared/domain/skill.js";
import {
  openWindowOf,
  type SpareState,
  type SpareWindow,
  type Standing,
  stopped,
  withTask,
} from "#shared/domain/spare.js";
import { isoTime, type Task, waitsForPerson } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { isPaused } from "#shared/store/control.js";
import { providerBlock } from "#shared/store/providers.js";
import { readQueue } from "#shared/store/queue.js";
import { askForChecks, getRepoState } from "#shared/store/repos.js";
import { changeSpare, readSpare } from "#shared/store/spare.js";
import { changeTask, getTask, latestTasks } from "#shared/store/tasks.js";
import { forgetRun, type Heads, spareWork } from "./sources.js";

const RECENT_TASKS = 200;

export interface SpareStatus {
  state: SpareState;
  window: SpareWindow;
  subscriptions: Subscription[];
  skills: Skill[];
}

/**
 * Starts the first piece of work that a subscription has room for, or stops the window if no work is left. Gives
 * whether all the work that is left waits for quota.
 */
export async function startNextTask(context: ActorContext, { state, window, subscriptions, skills }: SpareStatus) {
  const { bus, clock } = context;
  if (await isPaused(bus)) return false;
  const heads = await headsToWorkOn(context, window);
  if (!heads) return false;

  let isWaitingForQuota = false;
  for await (const work of spareWork(context, { heads, skills, dueSinceMs: Date.parse(window.started_at) })) {
    const route = chooseRoute(subscriptions, work.budget, state);
    isWaitingForQuota ||= !route;
    if (!route) continue;
    const { isNew, task } = await work.propose({ spare_window: window.started_at, spare_route: route });
    if (!isNew) continue;
    await changeSpare(bus, clock.now(), (now) => withTurnTaken(withTask(now, task.id), route.provider));
    return false;
  }
  if (isWaitingForQuota) return true;
  const isSameWindow = (now: SpareState) => openWindowOf(now)?.started_at === window.started_at;
  await changeSpare(bus, clock.now(), (now) => (isSameWindow(now) ? stopped(now, "no_work") : now));
  return false;
}

/**
 * The repos in which a task could start, with their heads. Undefined until each has been fetched since the window
 * opened, because a head from the last poll could make new work look like none.
 */
async function headsToWorkOn({ bus, config }: ActorContext, window: SpareWindow): Promise<Heads | undefined> {
  const heads: Heads = new Map();
  if (config.mode === "observe") return heads;
  const offers = (await readQueue(bus)).filter(({ state }) => state === "offered");
  let isComplete = true;
  for (const repo of config.repos) {
    const asked = await askForChecks(bus, repo.name, { fresh: false, by: `spare ${window.started_at}` });
    const state = await getRepoState(bus, repo.name);
    isComplete &&= answeredUpTo(state) >= asked;
    const hasRoom = offers.filter((offer) => offer.repo === repo.name).length < config.limits.maxOpenOffers;
    if (hasRoom && state.report?.outcome === "checked") heads.set(repo.name, { repo, commit: state.report.commit });
  }
  return isComplete ? heads : undefined;
}

/** A planner that died between creating a task and recording it has left one that nobody looks after. */
export async function adoptUnrecorded({ bus, clock }: ActorContext): Promise<void> {
  const { window } = await readSpare(bus);
  if (!window) return;
  for (const { id, origin } of await latestTasks(bus, RECENT_TASKS)) {
    if (origin.spare_window === window.started_at) await changeSpare(bus, clock.now(), (now) => withTask(now, id));
  }
}

/** Looks after the current task until it can spend no more. Gives whether it waits with no subscription to go to. */
export async function followCurrentTask(
  context: ActorContext,
  state: SpareState,
  id: string,
  nowMs: number,
): Promise<boolean> {
  const { bus } = context;
  const task = await getTask(bus, id);
  if (!task || !maySpendAgain(task)) {
    if (task?.state === "cancelled") await forgetRun(bus, task);
    await changeSpare(bus, nowMs, (now) => (now.current === id ? { ...now, current: null } : now));
    return false;
  }
  const reason = whyToCancel(task, state);
  if (reason) await changeTask(bus, id, { type: "cancel", reason }, nowMs);
  return !reason && task.state === "waiting" && !(await moveOn(context, task, nowMs));
}

/** A candidate that is being verified may still come back for another attempt. */
function maySpendAgain({ state, waiting_for }: Task): boolean {
  return ["queued", "running", "verifying", "waiting"].includes(state) && !waitsForPerson({ waiting_for });
}

/** After its window, the quota is the owner's again. Only an attempt under way may finish, unless a person said stop. */
function whyToCancel(task: Task, state: SpareState): string | undefined {
  if (openWindowOf(state)?.started_at === task.origin.spare_window || task.state === "verifying") return undefined;
  if (state.window?.stop_reason === "cancelled") return "Spare quota was stopped.";
  return task.state === "running" ? undefined : "Its window of spare quota has ended.";
}

/** Takes a task that waits for its provider, or for quota, to another subscription that can serve it now, if there is one. */
async function moveOn(context: ActorContext, task: Task, nowMs: number): Promise<boolean> {
  const { bus, config } = context;
  const left = task.origin.spare_route?.provider;
  // An outage blocks no provider, and without this a task would go back and forth between two that are down.
  const until = task.waiting_for === "provider" ? task.wake_at : null;
  const state = await changeSpare(bus, nowMs, (now) =>
    left && until && now.avoid_until[left] !== until
      ? { ...now, avoid_until: { ...now.avoid_until, [left]: until } }
      : now,
  );
  const others = (await readSubscriptions(context, state, nowMs)).filter(({ provider }) => provider.name !== left);
  const route = chooseRoute(others, budgetLeft(attemptBudget(config, task), task.attempt?.used ?? NO_USAGE), state);
  if (!route) return false;
  const moved = await changeTask(bus, task.id, { type: "reroute", ...route }, nowMs);
  if (moved.ok) await changeSpare(bus, nowMs, (now) => withTurnTaken(now, route.provider));
  return true;
}

export interface Subscription {
  provider: ProviderConfig;
  standing: Standing;
  /** Those of its models that are not paused. */
  models: string[];
  /** The tokens above its floor that are neither spent nor reserved. */
  room: number;
}

function tokensOf(budget: Budget): number {
  return budget.input_tokens + budget.output_tokens;
}

/** The subscriptions as they stand now, in the config's order. */
export async function readSubscriptions(
  { bus, config }: ActorContext,
  { avoid_until }: SpareState,
  nowMs: number,
): Promise<Subscription[]> {
  const ledger = await readLedger(bus);
  const leastAttempt = Math.min(tokensOf(config.limits.research), tokensOf(config.limits.implementation));

  async function read(provider: ProviderConfig): Promise<Subscription> {
    const { name, tokenLimit: token_limit = 0 } = provider;
    const account = accountOf(config, provider, nowMs, true);
    const tokens_used = spentFrom(ledger, account.name, nowMs).tokens;
    const aboveFloor = account.limit.tokens - tokens_used;
    const room = aboveFloor - reservedFrom(ledger, account.name).tokens;
    const figures = { token_limit, floor_tokens: token_limit - account.limit.tokens, tokens_used };
    const blocks = await Promise.all(provider.models.map((model) => providerBlock(bus, name, nowMs, model)));
    const models = provider.models.filter((_, index) => blocks[index]?.until_ms !== null);
    const stands = (state: Standing["state"], untilMs?: number) => {
      return {
        provider,
        models,
        room,
        standing: { name, state, ...figures, until: untilMs ? isoTime(untilMs) : null },
      };
    };

    if (models.length === 0) return stands("paused");
    const coolsUntilMs = Math.max(blocks[0]?.until_ms ?? 0, Date.parse(avoid_until[name] ?? "") || 0);
    if (coolsUntilMs > nowMs) return stands("cooling", coolsUntilMs);
    const resetsAtMs = tokens_used > 0 ? ledger.accounts[account.name]?.resets_at_ms : undefined;
    return stands(aboveFloor < leastAttempt ? "at_floor" : "available", resetsAtMs);
  }
  return Promise.all(config.providers.filter(({ billing }) => billing === "subscription").map(read));
}

/** The first subscription with room for all of `budget`, and the model whose turn it is. */
function chooseRoute(subscriptions: Subscription[], budget: Budget, { turns }: SpareState) {
  const isFit = ({ standing, room }: Subscription) =>
    standing.state !== "paused" && standing.state !== "cooling" && room >= tokensOf(budget);
  const { provider, models = [] } = subscriptions.find(isFit) ?? {};
  const model = provider && models[(turns[provider.name] ?? 0) % models.length];
  return provider && model ? { provider: provider.name, model } : undefined;
}

function withTurnTaken(state: SpareState, provider: string): SpareState {
  return { ...state, turns: { ...state.turns, [provider]: (state.turns[provider] ?? 0) + 1 } };
}
