import { type NextRun, repeat } from "#shared/base/repeat.js";
import { pause, Wakeup } from "#shared/base/wakeup.js";
import { followInbox } from "#shared/bus/inbox.js";
import { ensureStream } from "#shared/bus/stream.js";
import { namesOf } from "#shared/config/lookup.js";
import { LANES, type Lane } from "#shared/domain/filter.js";
import { signalOutcomeSchema } from "#shared/domain/signal.js";
import { serviceActor } from "#shared/runtime/service-actor.js";
import { INBOXES } from "#shared/store/signals.js";
import { Bodies } from "./bodies.js";
import { Decider } from "./decider.js";

const BATCH = { maxBatch: 2000, maxBatchBytes: 4 * 1024 * 1024 };
/** No new batch for this long means that a burst is over. */
const LULL_MS = 100;
const TIDY_PAUSE_MS = 5000;

serviceActor(async (context) => {
  const { bus, config, metrics, signal, spawn } = context;
  const bodies = new Bodies(bus, namesOf(config.repos));
  const decider = new Decider(context, bodies);
  const releases = new Wakeup();
  const unmarked = new Wakeup();
  const untidy = new Wakeup();

  async function followLane(lane: Lane): Promise<void> {
    const afterSequence = decider.state.cursors[lane];
    for await (const messages of followInbox(bus, INBOXES[lane], { ...BATCH, afterSequence, signal })) {
      await decider.decideAll(
        messages.map((each) => ({ lane, sequence: each.sequence, reading: bodies.read(lane, each) })),
      );
      releases.wake();
    }
  }

  async function releaseDueSignals(): Promise<NextRun> {
    await decider.decideAll([]);
    metrics.set("nightkeep_signals_held", {}, decider.state.held.length);
    unmarked.wake();
    untidy.wake();
    return { atMs: decider.state.next_release_ms };
  }

  async function markInLull(): Promise<NextRun> {
    const { batches } = decider.state;
    await pause(LULL_MS, signal);
    if (decider.state.batches !== batches) return { afterMs: 0 };
    await decider.markPublished();
    return {};
  }

  async function tidy(): Promise<NextRun> {
    await pause(TIDY_PAUSE_MS, signal);
    if (!signal.aborted) await bodies.tidy(decider.state);
    return {};
  }

  for (const outcome of signalOutcomeSchema.options) metrics.add("nightkeep_signals_total", { outcome }, 0);
  for (const lane of LANES) await ensureStream(bus, INBOXES[lane]);
  await decider.resume();
  for (const lane of LANES) spawn(() => followLane(lane));
  spawn(() => repeat({ ...context, wakeup: releases }, releaseDueSignals));
  spawn(() => repeat({ signal, wakeup: unmarked, first: {} }, markInLull));
  spawn(() => repeat({ signal, wakeup: untidy, first: {} }, tidy));
});
