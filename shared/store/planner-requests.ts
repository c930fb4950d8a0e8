import { randomUUID } from "node:crypto";
import { z } from "zod";
import { type NextRun, repeat } from "#shared/base/repeat.js";
import { Wakeup } from "#shared/base/wakeup.js";
import type { Bus } from "#shared/bus/connect.js";
import { type RecordStore, recordStore } from "#shared/bus/records.js";
import { taskSchema } from "#shared/domain/task/task.js";
import { passedBacklog } from "./signals.js";

/** A request whose asker has gone is not kept for a planner that starts much later. */
const REQUEST_LIFE_MS = 15 * 60_000;

const scanResultSchema = z.object({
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

export const scanRequests = recordStore("scan_requests", scanSchema, REQUEST_LIFE_MS);

export const roundRequests = recordStore("round_requests", roundSchema, REQUEST_LIFE_MS);

/** Stores a request and waits for a planner to fill in its answer. Null if the signal aborts first. */
async function ask<T extends { answer: unknown }>(store: RecordStore<T>, request: T, signal: AbortSignal) {
  const key = randomUUID();
  await store.put(key, request);
  const patience = AbortSignal.any([signal, AbortSignal.timeout(REQUEST_LIFE_MS)]);
  const reply = await store.waitFor(key, ({ answer }) => answer !== null, patience);
  await store.delete(key);
  return reply ?? request;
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

const RETRY_MS = 500;

/**
 * Fills in the answer of each request in the store, one at a time, until the signal aborts. Where `answer` gives
 * undefined, it is asked again shortly.
 */
export async function answerRequests<T extends { answer: unknown }>(
  store: RecordStore<T>,
  signal: AbortSignal,
  answer: (request: T, key: string) => Promise<T["answer"] | undefined>,
): Promise<void> {
  const open = new Set<string>();
  const wakeup = new Wakeup();
  function onChange(key: string, request: T | undefined): void {
    if (request?.answer !== null) return;
    open.add(key);
    wakeup.wake();
  }
  async function answerOpen(): Promise<NextRun> {
    for (const key of open) {
      const request = await store.get(key);
      if (request?.answer === null) {
        const reply = await answer(request, key);
        if (reply === undefined) continue;
        await store.update(key, (now) => (now?.answer === null ? { ...now, answer: reply } : now));
      }
      open.delete(key);
    }
    return open.size > 0 ? { afterMs: RETRY_MS } : {};
  }
  await Promise.all([store.watch({ signal, onChange }), repeat({ signal, wakeup }, answerOpen)]);
}
