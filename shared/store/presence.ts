import { hostname } from "node:os";
import { z } from "zod";
import { patient } from "#shared/base/patience.js";
import { ifProblem } from "#shared/base/problem.js";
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

export const STARTS_KEPT_MINUTES = 30;

/** A service that keeps crashing is present most of the time, so only its starts give it away. */
const startSchema = presenceSchema
  .pick({ v: true, service: true, instance: true, config_hash: true })
  .extend({ has_stopped: z.boolean() });
export type Start = z.infer<typeof startSchema>;
const startStore = recordStore("starts", startSchema, STARTS_KEPT_MINUTES * 60_000);

/** Says that this copy of a service is alive, until the signal aborts. */
export async function announcePresence(
  bus: Bus,
  copy: Omit<Presence, "v" | "host" | "started_at">,
  signal: AbortSignal,
) {
  const store = presenceStore(bus);
  const presence: Presence = { v: 1, ...copy, host: hostname(), started_at: new Date().toISOString() };
  const { service, instance, config_hash } = copy;
  const noteStart = (has_stopped: boolean) =>
    startStore(bus)
      .put(instance, { v: 1, service, instance, config_hash, has_stopped })
      .catch(ifProblem(() => {}));
  let revision = 0;
  // A full disk is reported by the work that it stops, and must not end the service here.
  const announcing = repeat({ signal, afterProblemMs: REPEAT_EVERY_MS }, async () => {
    const written = await store.write(copy.instance, presence, revision);
    revision = written ?? (await store.read(copy.instance)).revision;
    return { afterMs: written === undefined ? 0 : REPEAT_EVERY_MS };
  });
  await Promise.all([announcing, noteStart(false)]);
  await Promise.all([store.delete(instance), noteStart(true)]);
}

/** A killed copy's record outlives it for a while. It is left out once another copy has taken its address. */
export async function presentServices(bus: Bus): Promise<Presence[]> {
  const copies = [...(await presenceStore(bus).all()).values()];
  const byAge = copies.toSorted((a, b) => a.started_at.localeCompare(b.started_at));
  return [...new Map(byAge.map((copy) => [`${copy.service} ${copy.host}:${copy.port}`, copy])).values()];
}

export async function recentStarts(bus: Bus): Promise<Start[]> {
  return [...(await startStore(bus).all()).values()];
}
