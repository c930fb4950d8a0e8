import { hostname } from "node:os";
import { z } from "zod";
import { patient } from "#shared/base/patience.js";
import { repeat } from "#shared/base/repeat.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";

const presenceSchema = z.object({
  v: z.literal(1),
  service: z.string(),
  instance: z.string(),
  host: z.string(),
  port: z.number(),
  config_hash: z.string(),
  started_at: z.string(),
});
export type Presence = z.infer<typeof presenceSchema>;

const REPEAT_EVERY_MS = 15_000;

const presenceStore = recordStore("presence", presenceSchema, patient(35_000));

/** Says that this copy of a service is alive, until the signal aborts. */
export async function announcePresence(
  bus: Bus,
  copy: Omit<Presence, "v" | "host" | "started_at">,
  signal: AbortSignal,
) {
  const store = presenceStore(bus);
  const presence: Presence = { v: 1, ...copy, host: hostname(), started_at: new Date().toISOString() };
  let revision = 0;
  // A full disk is reported by the work that it stops, and must not end the service here.
  await repeat({ signal, afterProblemMs: REPEAT_EVERY_MS }, async () => {
    const written = await store.write(copy.instance, presence, revision);
    revision = written ?? (await store.read(copy.instance)).revision;
    return { afterMs: written === undefined ? 0 : REPEAT_EVERY_MS };
  });
  await store.delete(copy.instance);
}

export async function presentServices(bus: Bus): Promise<Presence[]> {
  return [...(await presenceStore(bus).all()).values()];
}
