import { setMaxListeners } from "node:events";
import { z } from "zod";
import { patient } from "#shared/base/patience.js";
import { repeat } from "#shared/base/repeat.js";
import type { Bus } from "./connect.js";
import { recordStore } from "./records.js";

/** The server expires a lease, so the hosts' clocks need not agree. */
const LEASE_TTL_MS = patient(12_000);
const RENEW_EVERY_MS = patient(3000);
/** A holder gives up this long before the server lets anyone else in, to have stopped by then. */
const STOPPING_TIME_MS = patient(2000);
const LEADER_RETRY_MS = 1500;

const leaseSchema = z.object({ v: z.literal(1), holder: z.string() });

const leases = recordStore("leases", leaseSchema, LEASE_TTL_MS);

export interface Lease {
  /** Aborts when the lease can no longer be counted on. */
  lost: AbortSignal;
  release(): Promise<void>;
}

/** Takes the lease if it is free, and renews it until it is released or lost. */
export async function tryLease(bus: Bus, name: string, holder: string): Promise<Lease | undefined> {
  const store = leases(bus);
  const value = { v: 1 as const, holder };
  const current = await store.read(name);
  if (current.value) return undefined;

  const lost = new AbortController();
  const ended = new AbortController();
  const lose = () => {
    lost.abort(new Error(`The lease ${name} was lost`));
    ended.abort();
  };
  let deadline: NodeJS.Timeout | undefined;
  async function extend(expectedRevision: number): Promise<number | undefined> {
    const askedAt = performance.now();
    const revision = await store.write(name, value, expectedRevision);
    clearTimeout(deadline);
    const leftMs = askedAt + LEASE_TTL_MS - STOPPING_TIME_MS - performance.now();
    if (revision === undefined || leftMs <= 0) lose();
    else deadline = setTimeout(lose, leftMs).unref();
    return revision;
  }

  let revision = await extend(current.revision);
  if (lost.signal.aborted) return undefined;
  const renewal = { afterMs: RENEW_EVERY_MS };
  const renewing = repeat({ signal: ended.signal, first: renewal }, async () => {
    if (revision !== undefined) revision = await extend(revision);
    return renewal;
  }).catch(lose);

  return {
    lost: lost.signal,
    async release() {
      ended.abort();
      await renewing;
      clearTimeout(deadline);
      // A lease that cannot be given back expires by itself.
      if (revision !== undefined && bus.connected) await store.write(name, undefined, revision).catch(() => {});
      revision = undefined;
    },
  };
}

export async function isLeased(bus: Bus, name: string): Promise<boolean> {
  return (await leases(bus).get(name)) !== undefined;
}

/** The names of all the leases that are held. */
export async function heldLeases(bus: Bus): Promise<string[]> {
  return [...(await leases(bus).all()).keys()];
}

export interface LeaseRequest {
  name: string;
  holder: string;
  signal: AbortSignal;
}

/** Runs `work` under the lease if it is free, and says whether it ran. Its signal also aborts if the lease is lost. */
export async function withLease(
  bus: Bus,
  { name, holder, signal }: LeaseRequest,
  work: (signal: AbortSignal) => Promise<void>,
): Promise<boolean> {
  const lease = await tryLease(bus, name, holder);
  if (!lease) return false;
  const held = AbortSignal.any([signal, lease.lost]);
  setMaxListeners(0, held);
  try {
    await work(held);
  } catch (error) {
    if (!held.aborted) throw error;
  } finally {
    await lease.release();
  }
  return true;
}

/**
 * Runs `work` in one copy of a service at a time, and takes over when that copy dies. Work that comes and goes returns
 * when it has run out, and no lease is renewed until `untilNeeded` resolves.
 */
export async function asLeader(
  bus: Bus,
  request: LeaseRequest,
  work: (signal: AbortSignal) => Promise<void>,
  untilNeeded?: () => Promise<void>,
) {
  await repeat({ signal: request.signal }, async () => {
    if (!(await withLease(bus, request, work)) || !untilNeeded) return { afterMs: LEADER_RETRY_MS };
    await untilNeeded();
    return { afterMs: 0 };
  });
}
