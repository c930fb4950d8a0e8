import { attemptBudget } from "#shared/config/spending.js";
import { budgetLeft, NO_USAGE } from "#shared/domain/budget.js";
import { openWindowOf, type SpareState } from "#shared/domain/spare.js";
import type { Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { changeSpare } from "#shared/store/spare.js";
import { changeTask, getTask } from "#shared/store/tasks.js";
import { chooseRoute, readSubscriptions, withTurnTaken } from "./providers.js";
import { forgetRun } from "./sources.js";

/** Looks after the current task until it can spend no more. Gives whether it waits with no subscription to go to. */
export async function tendTask(context: ActorContext, state: SpareState, id: string, nowMs: number): Promise<boolean> {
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
  return ["queued", "running", "verifying", "waiting"].includes(state) && waiting_for !== "approval";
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
