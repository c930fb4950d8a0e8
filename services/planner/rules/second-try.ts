import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { RecordStore } from "#shared/bus/records.js";
import { named } from "#shared/config/lookup.js";
import { type PassedSignal, passedSignalSchema } from "#shared/domain/signal.js";
import { hasEnded } from "#shared/domain/task/task.js";
import { explainDecision } from "#shared/store/signals.js";
import { getTask } from "#shared/store/tasks.js";
import { combined, type Outcome } from "../outcome.js";
import type { Planning } from "../planning.js";
import { onRedCheck } from "./red-check.js";

/** The latest signal that found the branch moved and its check's fix still open. No other comes for that head. */
const waitingSchema = z.object({
  v: z.literal(1),
  passed: passedSignalSchema,
  /** What skills have made of it. */
  earlier: z.object({ tasks: z.array(z.string()), reason: z.string() }),
});

/** By the id of the open fix. */
function waitingStore(bus: Bus) {
  return new RecordStore(bus, { name: "second_tries", schema: waitingSchema });
}

/** Keeps the signal until the fix has ended, which it may have done just now. */
export async function waitBehindFix(planning: Planning, fix: string, passed: PassedSignal, earlier: Outcome) {
  await waitingStore(planning.bus).put(fix, { v: 1, passed, earlier });
  await startSecondTries(planning);
}

/** Decides again on each signal whose fix has failed. A fix that ended in any other way wants no successor. */
export async function startSecondTries(planning: Planning): Promise<void> {
  const { bus, config } = planning;
  for (const [id, { passed, earlier }] of await waitingStore(bus).all()) {
    const fix = await getTask(bus, id);
    if (fix && !hasEnded(fix.state)) continue;
    const { ref, signal } = passed;
    const repo = named(config.repos, signal.repo ?? "");
    if (fix?.state === "failed" && repo && signal.check) {
      await explainDecision(bus, ref, combined([await onRedCheck(planning, repo, signal, signal.check), earlier]));
    }
    await waitingStore(bus).update(id, (now) => (now?.passed.ref === ref ? undefined : now));
  }
}
