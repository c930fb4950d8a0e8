import { isDeepStrictEqual } from "node:util";
import { ifProblem } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { asLeader } from "#shared/bus/lease.js";
import type { Skill } from "#shared/domain/skill.js";
import { byTheClock, nextChangeMs, openWindowOf, type SpareState } from "#shared/domain/spare.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { followPause } from "#shared/store/control.js";
import { queueStore } from "#shared/store/queue.js";
import { repoStore } from "#shared/store/repos.js";
import { changeSpare, followSpare, readSpare, scheduleOf } from "#shared/store/spare.js";
import { adoptUnrecorded, followCurrentTask, readSubscriptions, startNextTask } from "./tasks.js";

/** Other tasks give back reservations, and providers are unpaused, without a word to this loop. */
const BUSY_POLL_MS = 15_000;

/** Spends spare subscription quota, one task at a time, in one copy of the planner. */
export async function spendSpareQuota(context: ActorContext, skills: Skill[]): Promise<void> {
  const { bus, clock, config, instance } = context;
  const wakeup = new Wakeup();
  let current: string | null = null;
  const wakeForCurrent = (id: string) => id === current && wakeup.wake();
  context.spawn(() =>
    followSpare(bus, context.signal, (state) => {
      current = state.current;
      wakeup.wake();
    }),
  );
  context.spawn(() => repoStore(bus).watch({ signal: context.signal, updatesOnly: true, onChange: wakeup.wake }));
  context.spawn(() => followPause(bus, context.signal, wakeup.wake));
  context.spawn(() => queueStore(bus).watch({ signal: context.signal, updatesOnly: true, onChange: wakeForCurrent }));

  const schedule = scheduleOf(config);

  async function lead(signal: AbortSignal): Promise<void> {
    await adoptUnrecorded(context);
    await repeat({ ...context, signal, wakeup, afterProblemMs: BUSY_POLL_MS }, async () => {
      const nowMs = clock.now();
      const state = await advance({ ...context, signal }, skills, nowMs);
      return isBusy(state) ? { atMs: nextChangeMs(state, schedule, nowMs), afterMs: BUSY_POLL_MS } : "stop";
    });
  }

  const untilNeeded = () =>
    repeat({ ...context, wakeup }, async () => {
      const nowMs = clock.now();
      // A record that cannot be read is reported by the leader.
      const state = await readSpare(bus).catch(ifProblem(() => undefined));
      if (!state || isBusy(state) || byTheClock(state, schedule, nowMs) !== state) return "stop";
      return { atMs: nextChangeMs(state, schedule, nowMs) };
    });

  await asLeader(bus, { name: "spare", holder: instance, signal: context.signal }, lead, untilNeeded);
}

function isBusy(state: SpareState): boolean {
  return state.current !== null || openWindowOf(state) !== undefined;
}

/** Takes one step. Whatever it stores wakes the loop for the next. */
async function advance(context: ActorContext, skills: Skill[], nowMs: number): Promise<SpareState> {
  const { bus, config } = context;
  const state = await changeSpare(bus, nowMs, (before) => byTheClock(before, scheduleOf(config), nowMs));
  const window = openWindowOf(state);
  if (state.current === null && !window) return state;

  const subscriptions = await readSubscriptions(context, state, nowMs);
  const lacksQuota =
    state.current !== null
      ? await followCurrentTask(context, state, state.current, nowMs)
      : window !== undefined && (await startNextTask(context, { state, window, subscriptions, skills }));
  const providers = subscriptions.map(({ standing }) => standing);
  return changeSpare(bus, nowMs, (now) => {
    const next = now.window && { ...now.window, providers, lacks_quota: lacksQuota };
    return isDeepStrictEqual(next, now.window) ? now : { ...now, window: next };
  });
}
