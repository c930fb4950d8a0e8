import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import type { Config } from "#shared/config/config.js";
import { addUsage, NO_USAGE } from "#shared/domain/budget.js";
import {
  byTheClock,
  NO_SPARE_STATE,
  nextChangeMs,
  openWindowOf,
  type Schedule,
  type SpareState,
  spareStateSchema,
} from "#shared/domain/spare.js";
import { publicTask } from "#shared/domain/task/task.js";
import { audit } from "./audit.js";
import { isPaused } from "./control.js";
import { getTask, getTasks } from "./tasks.js";

const KEY = "state";

const spareStore = recordStore("spare", spareStateSchema);

export async function readSpare(bus: Bus): Promise<SpareState> {
  return (await spareStore(bus).get(KEY)) ?? NO_SPARE_STATE;
}

/** Changes the state by compare-and-set, and audits a window that this opens or stops. */
export async function changeSpare(
  bus: Bus,
  nowMs: number,
  change: (state: SpareState) => SpareState,
): Promise<SpareState> {
  let before = NO_SPARE_STATE;
  const stored = await spareStore(bus).update(KEY, (current) => {
    before = current ?? NO_SPARE_STATE;
    const next = change(before);
    return next === before ? current : next;
  });
  const { window } = stored ?? before;
  if (window && (window.started_at !== before.window?.started_at || window.stop_reason !== before.window.stop_reason)) {
    const action = window.stop_reason ? "spare_stopped" : "spare_started";
    await audit(bus, { atMs: nowMs, action, detail: window.stop_reason ?? `until ${window.ends_at}` });
  }
  return stored ?? before;
}

export function followSpare(bus: Bus, signal: AbortSignal, onChange: (state: SpareState) => void): Promise<void> {
  return spareStore(bus).watch({ signal, key: KEY, onChange: (_key, state) => onChange(state ?? NO_SPARE_STATE) });
}

/** Without a subscription there is nothing to spend, so no window opens by itself. */
export function scheduleOf({ spare, providers, timezone }: Config): Schedule {
  const hasQuota = providers.some(({ billing }) => billing === "subscription");
  return { window: hasQuota ? spare.window : undefined, zone: timezone };
}

/** Whether spare quota will start nothing more until time passes or a person acts. */
export async function spareSettled(bus: Bus, config: Config, nowMs: number): Promise<boolean> {
  const state = await readSpare(bus);
  if (byTheClock(state, scheduleOf(config), nowMs) !== state) return false;
  const open = openWindowOf(state);
  if (!open || (await isPaused(bus))) return true;
  const isLookFresh = nowMs < (nextChangeMs(state, scheduleOf(config), nowMs) ?? Number.POSITIVE_INFINITY);
  if (!open.lacks_quota || !isLookFresh) return false;
  return state.current === null || (await getTask(bus, state.current))?.state === "waiting";
}

/** The latest window. Its fields are a public interface. */
export async function spareReport(bus: Bus) {
  const { window } = await readSpare(bus);
  const tasks = await getTasks(bus, window?.tasks ?? []);
  return {
    stop_reason: window?.stop_reason ?? null,
    started_at: window?.started_at ?? null,
    ends_at: window?.ends_at ?? null,
    providers: window?.providers ?? [],
    tasks: tasks.map((task) => ({ ...publicTask(task), ...task.origin.spare_route })),
    totals: { tasks: tasks.length, ...tasks.map(({ usage }) => usage).reduce(addUsage, NO_USAGE) },
  };
}
export type SpareReport = Awaited<ReturnType<typeof spareReport>>;
