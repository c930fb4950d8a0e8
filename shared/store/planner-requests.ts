import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { RecordStore } from "#shared/bus/records.js";
import { taskSchema } from "#shared/domain/task/task.js";
import { passedBacklog } from "./signals.js";

/** A request whose asker has gone is not kept for a planner that starts much later. */
const REQUEST_LIFE_MS = 15 * 60_000;

export const scanResultSchema = z.object({
  repo: z.string(),
  /** False where the model could not be asked, or gave no usable answer. */
  ok: z.boolean(),
  reason: z.string(),
  /** Created, or in a dry run only drafted. */
  tasks: z.array(taskSchema),
  notices: z.array(z.string()),
});
export type ScanResult = z.infer<typeof scanResultSchema>;

const scanSchema = z.object({
  v: z.literal(1),
  repo: z.string(),
  dry_run: z.boolean(),
  answer: scanResultSchema.nullable(),
});
export type Scan = z.infer<typeof scanSchema>;

/** The answer says whether the planner, after a round of routines and backlog, has nothing left to do but wait. */
const roundSchema = z.object({ v: z.literal(1), answer: z.boolean().nullable() });

export function scanRequests(bus: Bus): RecordStore<Scan> {
  return new RecordStore(bus, { name: "scan_requests", schema: scanSchema, ttlMs: REQUEST_LIFE_MS });
}

export function roundRequests(bus: Bus) {
  return new RecordStore(bus, { name: "round_requests", schema: roundSchema, ttlMs: REQUEST_LIFE_MS });
}

/** Stores a request and waits for a planner to fill in its answer. Null if the signal aborts first. */
async function ask<T extends { answer: unknown }>(store: RecordStore<T>, request: T, signal: AbortSignal) {
  const key = randomUUID();
  const answered = new AbortController();
  let reply = request;
  await store.put(key, request);
  await store.watch({
    key,
    signal: AbortSignal.any([signal, answered.signal, AbortSignal.timeout(REQUEST_LIFE_MS)]),
    onChange(_key, value) {
      if (!value || value.answer === null) return;
      reply = value;
      answered.abort();
    },
  });
  await store.delete(key);
  return reply;
}

export async function askForScan(bus: Bus, repo: string, dryRun: boolean, signal: AbortSignal) {
  return (await ask(scanRequests(bus), { v: 1, repo, dry_run: dryRun, answer: null }, signal)).answer;
}

/**
 * Whether the planner has dealt with every passed signal, due routine and unblocked backlog item that it can. It waits
 * for a running planner's answer. Ask the signals before this, and the tasks after it.
 */
export async function plannerSettled(bus: Bus, signal: AbortSignal): Promise<boolean> {
  if ((await passedBacklog(bus)) > 0) return false;
  return (await ask(roundRequests(bus), { v: 1, answer: null }, signal)).answer === true;
}
