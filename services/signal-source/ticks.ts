import { isDeepStrictEqual } from "node:util";
import { Alarm } from "#shared/base/clock.js";
import { RecordStore } from "#shared/bus/records.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { sendSignal } from "#shared/store/signals.js";
import { advanceSchedule, scheduleSchema } from "./schedule.js";

const KEY = "schedule";

/** Sends the morning, the evening and the patrol. Resolves once those that are already due are sent. */
export async function startTicks(context: ActorContext): Promise<void> {
  const alarm = new Alarm(context.clock);
  let wakeAtMs = await sendDueTicks(context);
  context.spawn(async () => {
    for (;;) {
      await alarm.waitUntil(wakeAtMs, context.signal);
      if (context.signal.aborted) return;
      wakeAtMs = await sendDueTicks(context);
    }
  });
}

/** Sends before it records, so a crash in between repeats an id, which the filter drops, and loses nothing. */
async function sendDueTicks({ bus, config, clock }: ActorContext): Promise<number> {
  const store = new RecordStore(bus, { name: "ticks", schema: scheduleSchema });
  const rules = { ...config.signals, timezone: config.timezone };
  for (;;) {
    const { value, revision } = await store.read(KEY);
    const { schedule, ticks, wakeAtMs } = advanceSchedule(rules, value, clock.now());
    for (const { kind, id, summary } of ticks) await sendSignal(bus, kind, { id, summary });
    if (isDeepStrictEqual(schedule, value) || (await store.write(KEY, schedule, revision))) return wakeAtMs;
  }
}
