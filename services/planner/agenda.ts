import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { RecordStore } from "#shared/bus/records.js";
import { passedSignalSchema } from "#shared/domain/signal.js";

const LONGEST_STAY_MS = 7 * 86_400_000;

/** A passed signal that waits for something slow. It waits here, so that it holds up no red check. */
const itemSchema = z.object({
  v: z.literal(1),
  passed: passedSignalSchema,
  /** The ask for the repo's checks that it waits for. Null: it waits for the Observer. */
  asked: z.number().nullable(),
  /** What skills have made of it already. */
  earlier: z.object({ tasks: z.array(z.string()), reason: z.string() }),
  /** Looks that did not reach the model, and when to try the next. */
  setbacks: z.number(),
  not_before_ms: z.number(),
});
export type AgendaItem = z.infer<typeof itemSchema>;

/** By the signal's `ref`. */
export function agendaStore(bus: Bus): RecordStore<AgendaItem> {
  return new RecordStore(bus, { name: "agenda", schema: itemSchema, ttlMs: LONGEST_STAY_MS });
}

/** Oldest first. */
export async function readAgenda(bus: Bus): Promise<AgendaItem[]> {
  return [...(await agendaStore(bus).all()).values()];
}
