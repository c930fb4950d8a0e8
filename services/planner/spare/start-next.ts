import { answeredUpTo } from "#shared/domain/repo-state.js";
import type { Skill } from "#shared/domain/skill.js";
import { openWindowOf, type SpareState, type SpareWindow, stopped, withTask } from "#shared/domain/spare.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { isPaused } from "#shared/store/control.js";
import { readQueue } from "#shared/store/queue.js";
import { askForChecks, getRepoState } from "#shared/store/repos.js";
import { changeSpare, readSpare } from "#shared/store/spare.js";
import { latestTasks } from "#shared/store/tasks.js";
import { chooseRoute, type Subscription, withTurnTaken } from "./providers.js";
import type { Heads } from "./recurring.js";
import { spareWork } from "./sources.js";

const RECENT_TASKS = 200;

export interface Situation {
  state: SpareState;
  window: SpareWindow;
  subscriptions: Subscription[];
  skills: Skill[];
}

/**
 * Starts the first piece of work that a subscription has room for, or stops the window if no work is left. Gives
 * whether all the work that is left waits for quota.
 */
export async function startNextTask(context: ActorContext, { state, window, subscriptions, skills }: Situation) {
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
