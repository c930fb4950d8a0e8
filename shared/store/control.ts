import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";

const KEY = "pause";

const controlStore = recordStore("control", z.object({ v: z.literal(1), paused: z.boolean() }));

/** While Nightkeep is paused, no attempt starts and the planner calls no model. */
export async function isPaused(bus: Bus): Promise<boolean> {
  return (await controlStore(bus).get(KEY))?.paused ?? false;
}

export function setPaused(bus: Bus, paused: boolean): Promise<void> {
  return controlStore(bus).put(KEY, { v: 1, paused });
}

export function followPause(bus: Bus, signal: AbortSignal, onChange: (paused: boolean) => void): Promise<void> {
  return controlStore(bus).watch({ signal, key: KEY, onChange: (_key, value) => onChange(value?.paused ?? false) });
}
