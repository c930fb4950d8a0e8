import { repeat } from "#shared/base/repeat.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { consumeBatches } from "#shared/bus/consume.js";
import { bury } from "#shared/bus/dead-letters.js";
import { ensureStream, type StoredMessage } from "#shared/bus/stream.js";
import { namesOf } from "#shared/config/lookup.js";
import { type Activity, readActivity } from "#shared/domain/signal-body.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { ACTIVITY, nextThreshold, type Session, sessionKey, sessionStore } from "#shared/store/sessions.js";
import { sendSignal } from "#shared/store/signals.js";

const MAX_SUMMARY_LENGTH = 2000;
const MAX_BATCH = 500;

/** Records sessions' activity, and announces each silence at its two thresholds. */
export async function startSessions(context: ActorContext): Promise<void> {
  const { bus, signal, log, spawn } = context;
  await ensureStream(bus, ACTIVITY.stream);
  spawn(() =>
    consumeBatches(bus, ACTIVITY, { signal, log, maxBatch: MAX_BATCH }, (batch) => recordActivity(context, batch)),
  );
  spawn(() => announceSilences(context));
}

async function recordActivity({ bus, config, clock, log }: ActorContext, deliveries: StoredMessage[]): Promise<void> {
  const latest = new Map<string, Activity & { sequence: number }>();
  for (const delivery of deliveries.toSorted((a, b) => a.sequence - b.sequence)) {
    const reading = readActivity(delivery.data, namesOf(config.repos));
    if (!reading.ok) {
      log.warn(`Activity was rejected. ${reading.reason}`);
      await bury(bus, ACTIVITY.name, delivery, reading.reason);
      continue;
    }
    const key = sessionKey(reading.activity);
    const summary = reading.activity.summary.slice(0, MAX_SUMMARY_LENGTH) || (latest.get(key)?.summary ?? "");
    latest.set(key, { ...reading.activity, summary, sequence: delivery.sequence });
  }
  const last_activity_at = new Date(clock.now()).toISOString();
  for (const [key, activity] of latest) {
    await sessionStore(bus).update(key, (stored): Session => {
      if (stored && stored.sequence >= activity.sequence) return stored;
      return {
        v: 1,
        ...activity,
        summary: activity.summary || (stored?.summary ?? ""),
        last_activity_at,
        announced: null,
      };
    });
  }
}

async function announceSilences(context: ActorContext): Promise<void> {
  const { bus, config, clock, signal, spawn } = context;
  const wakeup = new Wakeup();
  const dueAtMs = new Map<string, number>();
  function onChange(key: string, session: Session | undefined): void {
    const next = session && nextThreshold(session, config.signals);
    if (next) dueAtMs.set(key, next.atMs);
    else dueAtMs.delete(key);
    wakeup.wake();
  }
  spawn(() => sessionStore(bus).watch({ signal, onChange }));
  await repeat({ signal, clock, wakeup }, async () => {
    let wakeAtMs: number | null = null;
    const nowMs = clock.now();
    for (const [key, atMs] of [...dueAtMs]) {
      if (atMs > nowMs) wakeAtMs = Math.min(atMs, wakeAtMs ?? atMs);
      // The write that this makes, or that made it needless, comes back through the watch.
      else if (dueAtMs.get(key) === atMs && dueAtMs.delete(key)) await announce(context, key, nowMs);
    }
    return { atMs: wakeAtMs };
  });
}

/** The id names the silence, so copies that race, or one that crashed before recording, send the same signal. */
async function announce({ bus, config }: ActorContext, key: string, nowMs: number): Promise<void> {
  const { value, revision } = await sessionStore(bus).read(key);
  const next = value && nextThreshold(value, config.signals);
  if (!next || next.atMs > nowMs) return;
  const { session, repo, summary, sequence, last_activity_at } = value;
  await sendSignal(bus, next.kind, {
    id: `${next.kind}-${sequence}`,
    repo,
    session,
    summary,
    data: { last_activity_at },
  });
  await sessionStore(bus).write(key, { ...value, announced: next.kind }, revision);
}
