import type { Bus } from "#shared/bus/connect.js";
import type { Redactor } from "#shared/config/redact.js";
import type { Outputs } from "#shared/domain/filter-state.js";
import { blankSignal } from "#shared/domain/signal-body.js";
import { appendDecisions, publishPassed } from "#shared/store/signals.js";
import type { Bodies } from "./bodies.js";
import { decisionOn } from "./decide.js";

/**
 * Publishes what a batch decided. It is safe to repeat, from any copy: every message has an id
 * that is derived from the batch.
 */
export async function publishOutputs(bus: Bus, bodies: Bodies, redactor: Redactor, outputs: Outputs): Promise<void> {
  const { batch, at, released, replaced } = outputs;
  const passedRefs = [...released, ...outputs.rows].filter((row) => row.outcome === "passed").map((row) => row.ref);
  const needed = new Set([...passedRefs, ...released.map((release) => release.ref)]);
  const signals = new Map(await Promise.all([...needed].map(async (ref) => [ref, await bodies.find(ref)] as const)));

  // A body is missing only if another copy has published this batch and tidied up, or a person purged the stream.
  const releasedRows = released.map(({ ref, outcome, reason }) => {
    const signal = signals.get(ref);
    if (signal) return decisionOn(signal, { ref, outcome, reason, at });
    return decisionOn(blankSignal("unknown", ref), { ref, outcome: "dropped", reason: "Its body was purged.", at });
  });
  const rows = redactor.value([...releasedRows, ...outputs.rows]);
  await appendDecisions(bus, { v: 1, type: "batch", batch, rows, replaced });
  for (const ref of passedRefs) {
    const signal = signals.get(ref);
    if (signal) await publishPassed(bus, { v: 1, ref, signal: redactor.value(signal), at });
  }
}
