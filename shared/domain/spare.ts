import { z } from "zod";
import { currentWindow, type DailyWindow, nextOccurrence } from "./calendar.js";
import { isoTime } from "./task/task.js";

const instant = z.iso.datetime();

const stopReasonSchema = z.enum(["window_ended", "no_work", "cancelled"]);
export type StopReason = z.infer<typeof stopReasonSchema>;

/** How one subscription stands. The figures are for the provider's current period, whoever spent them. */
const standingSchema = z.object({
  name: z.string(),
  /** `at_floor` means that no whole attempt fits above the floor. */
  state: z.enum(["available", "at_floor", "cooling", "paused"]),
  token_limit: z.number(),
  floor_tokens: z.number(),
  tokens_used: z.number(),
  /** When the state may change by itself. */
  until: instant.nullable(),
});
export type Standing = z.infer<typeof standingSchema>;

const windowSchema = z.object({
  started_at: instant,
  ends_at: instant,
  /** Null while it is open. */
  stop_reason: stopReasonSchema.nullable(),
  tasks: z.array(z.string()),
  /** As they stood at the last look. */
  providers: z.array(standingSchema),
  /** At the last look there was work, and no subscription could take it. */
  lacks_quota: z.boolean(),
});
export type SpareWindow = z.infer<typeof windowSchema>;

export const spareStateSchema = z.object({
  v: z.literal(1),
  /** The latest one. */
  window: windowSchema.nullable(),
  /** The start of the last turn of `spare.window` that was opened, so that a stopped one stays stopped. */
  last_scheduled: instant.nullable(),
  /** The one task being looked after. It may outlast its window. */
  current: z.string().nullable(),
  /** How many tasks each provider has been given, which rotates its models. */
  turns: z.record(z.string(), z.number()),
  /** Until when each provider that a task had to leave is left alone. */
  avoid_until: z.record(z.string(), instant),
});
export type SpareState = z.infer<typeof spareStateSchema>;

export const NO_SPARE_STATE: SpareState = {
  v: 1,
  window: null,
  last_scheduled: null,
  current: null,
  turns: {},
  avoid_until: {},
};

export function openWindowOf({ window }: SpareState): SpareWindow | undefined {
  return window?.stop_reason === null ? window : undefined;
}

/** Opens a window, or makes the open one last at least as long. */
export function opened(state: SpareState, nowMs: number, endMs: number): SpareState {
  const open = openWindowOf(state);
  if (open && nowMs < Date.parse(open.ends_at)) {
    return { ...state, window: { ...open, ends_at: isoTime(Math.max(endMs, Date.parse(open.ends_at))) } };
  }
  const window = {
    started_at: isoTime(nowMs),
    ends_at: isoTime(endMs),
    stop_reason: null,
    tasks: [],
    providers: [],
    lacks_quota: false,
  };
  return { ...state, window };
}

export function stopped(state: SpareState, reason: StopReason): SpareState {
  const open = openWindowOf(state);
  return open ? { ...state, window: { ...open, stop_reason: reason } } : state;
}

/** Puts a new task on the window's record, and makes it the one to look after. */
export function withTask(state: SpareState, id: string): SpareState {
  const { window } = state;
  if (!window || window.tasks.includes(id)) return state;
  return { ...state, current: id, window: { ...window, tasks: [...window.tasks, id] } };
}

export interface Schedule {
  window: DailyWindow | undefined;
  zone: string;
}

/** What time alone does: it opens each turn of the schedule once, and ends a window. The same state if nothing is due. */
export function byTheClock(state: SpareState, { window, zone }: Schedule, nowMs: number): SpareState {
  const turn = window && currentWindow(nowMs, window, zone);
  if (turn && state.last_scheduled !== isoTime(turn.startMs)) {
    return { ...opened(state, nowMs, turn.endMs), last_scheduled: isoTime(turn.startMs) };
  }
  const open = openWindowOf(state);
  return open && nowMs >= Date.parse(open.ends_at) ? stopped(state, "window_ended") : state;
}

/** When time alone may next change something. */
export function nextChangeMs(state: SpareState, { window, zone }: Schedule, nowMs: number): number | null {
  const open = openWindowOf(state);
  const instants = open ? [open.ends_at, ...open.providers.flatMap(({ until }) => until ?? [])] : [];
  const times = [...instants.map(Date.parse), ...(window ? [nextOccurrence(nowMs, window.startMinute, zone)] : [])];
  return times.length > 0 ? Math.min(...times) : null;
}
